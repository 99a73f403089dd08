"""Federations worth watching, whose members and columns have hostile names, and ways to watch them."""

import json
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import takewhile

import httpx
from eth_account import Account
from support.bare_federation import DIGEST, BareFederation
from support.dealing import TERMS
from support.explaining import FEATURES, MODEL, patients
from support.federations import NEVER, PATIENCE_SECONDS, follow

from fedseal.contracts.types import Phase
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.config.federation import Invite
from fedseal.node.config.run import RunConfig
from fedseal.node.config.toml import write_toml
from fedseal.node.explaining.explain import explain_federated, importance_federated
from fedseal.node.rest.server import serving
from fedseal.node.roles.cast import cast
from fedseal.node.roles.trainer import Trainer
from fedseal.node.simulation.federation import launch
from fedseal.node.simulation.plan import make_plan
from fedseal.node.site.joining import settle
from fedseal.trainer.data.schema import LabelColumn, TableSchema
from fedseal.trainer.learner import Learner

MARKUP, FORMULA, ESCAPES = "<img src=x onerror=alert(1)>", "=1+1", "\x1b]0;title\x07\x1b[2J\n[bold]ward"
HONEST, FAULTY, KILLED = ["north", "south", "east"], MARKUP, FORMULA
COLUMNS, CLASSES = [MARKUP, FORMULA, ESCAPES, "resting pulse"], ["recovers", "relapses"]
ROUNDS, EXPLAINED = 3, patients(2, seed=9)


class StalledTrainer(Trainer):
    """Never answers after round 1, so that it is certain to be killed before it has submitted."""

    def duty(self, run, now):
        return None if 2 in run.rounds else super().duty(run, now)


@contextmanager
def five_sites(folder):
    """One site scales its updates by 1,000, and the run stands still in round 2 for another."""
    (folder / "model.py").write_text(MODEL)
    columns = [replace(column, name=name) for column, name in zip(FEATURES, COLUMNS, strict=True)]
    label = LabelColumn(name="outcome", kind="label", classes=CLASSES)
    config = RunConfig.model_validate(
        {
            "schema": TableSchema(kind="table", columns=[*columns, label]),
            "model": {"code": folder / "model.py"},
            "training": {"rounds": ROUNDS, "epochs": 5, "learning_rate": 0.05},
            "deadlines": {"train": NEVER, "grace": NEVER},
            "explanations": {"importance_rows": 20},
            "rewards": {"pool": 12},
        }
    )
    sites = {name: patients(100, seed) for seed, name in enumerate([*HONEST, FAULTY, KILLED])}
    plan = make_plan(config, sites, faults=[f"{FAULTY}=scale:1000"], seed=0)
    with launch(plan, castings={KILLED: partial(cast, trainer=StalledTrainer)}) as simulation:
        yield simulation


def until_only_one_is_awaited(simulation, number):
    return follow(simulation, lambda run: number in run.rounds and len(run.rounds[number].unanswered) == 1)


def pass_the_deadline(simulation, number):
    run = until_only_one_is_awaited(simulation, number)
    simulation.link.rpc.request("evm_mine", run.rounds[number].deadline + 1)
    follow(simulation, lambda run: run.rounds[number].phase is Phase.ENDED)


def explain_last_model(simulation):
    """Job 1 is about importance, and job 2 about the rows of EXPLAINED."""
    opened, schema = simulation.opened, simulation.opened.spec.data_schema
    predictor = Learner(opened.blueprint).predictor(opened.state(simulation.run.model))
    importance = importance_federated(simulation.asker(ROUNDS), predictor, schema)
    return importance, explain_federated(simulation.asker(ROUNDS), predictor, schema, EXPLAINED)


class Scripted(BareFederation):
    """No nodes, and names that only the contract would admit. Round 1 has begun, and stays until told."""

    NAMES = (MARKUP, FORMULA, ESCAPES, "west")

    def __init__(self, url):
        super().__init__(url, [100] * 4, 3, TERMS)
        self.invite = Invite(
            version=1,
            rpc=url,
            chain_id=int(self.request("eth_chainId"), 16),
            federation=self.contracts.federation.address,
            first_block=1,
            first_block_hash=self.request("eth_getBlockByNumber", "0x1", False)["hash"][2:],
            confirmations=0,
        )

    def submit(self, trainer):
        self.send(self.sites[trainer], self.calls.submit(1, DIGEST, self.terms.update_size))

    def close_round_late(self):
        self.wait(NEVER + 1)
        self.send(self.validators[0], self.calls.close_training(1, DIGEST))

    @contextmanager
    def undone(self):
        """Whatever is sent within is afterwards reorganised out of the chain."""
        snapshot, nonces, events = self.request("evm_snapshot"), self._nonces.copy(), self.events.copy()
        yield
        assert self.request("evm_revert", snapshot)
        self._nonces, self.events = nonces, events

    def _admit(self, name):
        return super()._admit(self.NAMES[int(name.removeprefix("site-"))])


@contextmanager
def served(invite, folder, identity=None, rpc=None):
    """A client, which holds its `server`."""
    with (
        serving(
            invite, Endpoint(url=rpc or invite.rpc), "127.0.0.1", 0, identity, index_folder=folder
        ) as server,
        client_of(server.origin, server.token) as client,
    ):
        client.server = server
        yield client


def client_of(origin, token=None):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.Client(base_url=origin, headers=headers, timeout=PATIENCE_SECONDS, trust_env=False)


def read(client, path, **query):
    return client.get(path, params=query).raise_for_status().json()


@contextmanager
def event_stream(client, last_id=None):
    """Once the server has greeted us: an iterator of messages, each a dict of its fields."""
    with client.stream(
        "GET", "/v1/events", headers={"Last-Event-ID": last_id} if last_id else {}
    ) as response:
        lines = response.raise_for_status().iter_lines()
        frames = iter(
            lambda: dict(line.split(": ", 1) for line in takewhile(bool, lines) if line != ":"), None
        )
        assert "retry" in next(frames)
        yield (frame | {"data": json.loads(frame["data"])} for frame in frames if frame)


def onlooker(folder, invite):
    write_toml(folder / "invite.toml", invite.model_dump(exclude_none=True), "A test's federation.")
    return folder


def site_folder(folder, invite, name, identity):
    """Its keystore is quick to open, with the password that is returned."""
    keystore = Account.encrypt(identity.private_key, "password", kdf="pbkdf2", iterations=1)
    (folder / "keystore.json").write_text(json.dumps(keystore))
    settle(folder, name, identity, invite, Endpoint(url=invite.rpc))
    return {"FEDSEAL_PASSWORD": "password"}
