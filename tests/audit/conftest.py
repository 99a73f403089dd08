"""One federation with two runs, in which all that can go wrong in a round does."""

import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from support.federations import SITES, as_admin, follow, tiny_plan, wait_for
from support.models import blobs

from fedseal.contracts.types import Phase
from fedseal.node.admin.proposal import draft, propose
from fedseal.node.admin.start import fresh_start
from fedseal.node.audit.chain import ChainSource
from fedseal.node.audit.evidence import write_evidence, write_run_key
from fedseal.node.audit.replay import audit
from fedseal.node.config.toml import write_toml
from fedseal.node.explaining.explain import explain_federated
from fedseal.node.roles.cast import cast
from fedseal.node.roles.opener import Opener
from fedseal.node.roles.seat import Duty
from fedseal.node.roles.trainer import Trainer
from fedseal.node.roles.validator import Validator
from fedseal.node.runs.jobs import Asker
from fedseal.node.runs.opened import open_run
from fedseal.node.simulation.federation import launch
from fedseal.node.site.journal import Journal
from fedseal.secagg.parameters import MODULUS
from fedseal.trainer.errors import TrainerError
from fedseal.trainer.learner import Learner

SOUTH, EAST, WEST = 1, 2, 3
# Who does what in which round of the first run.
OVERSIZED = {1: [WEST], 2: [WEST], 4: [EAST, WEST]}
WRONG_KEY_SHARE = {1: [EAST], 2: [SOUTH, EAST]}
DECLINES = {3: [EAST]}
LIAR, WRONG_VOTE = EAST, b"\x01" * 32


class ScriptedTrainer(Trainer):
    def duty(self, run, now):
        """The second run stands still in round 2 until the admin has retuned it, and in round 4 for good."""
        number = run.latest and run.latest.number
        is_held = (
            run.id == 2
            and run.phase is Phase.TRAIN
            and (number == 4 or (number, run.settings.epochs) == (2, 1))
        )
        return None if is_held else super().duty(run, now)

    def clipped(self, update, current):
        if self.seat.run_id == 1 and self.position in DECLINES.get(current.number, ()):
            raise TrainerError("Not today.")
        if self.seat.run_id == 1 and self.position in OVERSIZED.get(current.number, ()):
            return np.full_like(update, 2 * current.norm_bound)
        return super().clipped(update, current)


class ScriptedOpener(Opener):
    def key_share(self, run, current):
        share = super().key_share(run, current)
        if self.position in WRONG_KEY_SHARE.get(current.number, ()):
            return np.random.default_rng(self.position).integers(MODULUS, size=share.shape)
        return share

    def duty(self, run, current, now):
        """No round ends before the wrong share and the wrong vote are on the chain."""
        if self.position in current.key_shares:
            if len(current.key_shares) < len(run.roster.validators):
                return None
            if current.number == 1 and LIAR not in current.votes:
                vote = partial(self.seat.send, self.seat.calls.vote(1, WRONG_VOTE))
                return Duty("lie", vote) if self.position == LIAR else None
            if current.number == 1 and self.position == LIAR:
                return None
        return super().duty(run, current, now)


class ScriptedValidator(Validator):
    def __init__(self, seat, position):
        super().__init__(seat, position)
        if seat.run_id == 1:
            self.opener = ScriptedOpener(self)


def changed(config, **tables):
    return config.model_copy(
        update={name: getattr(config, name).model_copy(update=values) for name, values in tables.items()}
    )


def explain(simulation, run, opened, number):
    link = simulation.link
    asker = Asker(link, link.sender(simulation.admin.private_key), run, opened, number)
    predictor = Learner(opened.blueprint).predictor(opened.state(run.rounds[number].model))
    explain_federated(asker, predictor, opened.spec.data_schema, blobs(2))
    asker.importance()


def play_second_run(simulation, folder):
    """Sampled, directed, on FedAdam, with open explanations. It is retuned, and then stopped in a round."""
    link, admin, reference = simulation.link, simulation.admin, blobs(30, seed=9)
    np.savez(folder / "reference.npz", x=reference.raw(), y=reference.labels)
    config = changed(
        simulation.plan.config,
        training={
            "rounds": 9,
            "epochs": 1,
            "fraction": 0.75,
            "algorithm": "fedadam",
            "learning_rate_decay": 0.9,
        },
        validation={"reference": folder / "reference.npz"},
        explanations={"disclosure": "open", "mean": "unweighted"},
        privacy={"min_contributors": 2},
    )
    proposal = draft(link, admin, config, fresh_start(config, seed=0))
    for name in SITES:
        journal = Journal(simulation.state_folder(name))
        journal.approve(proposal.hash)
        journal.close()
    opened = open_run(link, propose(link, admin, proposal), admin)
    run = follow(simulation, lambda run: 2 in run.rounds)
    as_admin(simulation, link.contracts.configure(2, run.settings._replace(epochs=2)))
    run = follow(simulation, lambda run: 4 in run.rounds)
    explain(simulation, run, opened, max(number for number, each in run.rounds.items() if each.model))
    in_progress = audit(ChainSource(link, 2), lambda _: opened.run_key)
    as_admin(simulation, link.contracts.stop(2))
    return opened, in_progress


@pytest.fixture(scope="session")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    plan = tiny_plan(folder, rounds=5)
    config = changed(plan.config, validation={"strike_limit": 2, "suspension_rounds": 1})
    casting = partial(cast, trainer=ScriptedTrainer, validator=ScriptedValidator)
    with launch(type(plan)(config, plan.sites, seed=0), castings=dict.fromkeys(SITES, casting)) as simulation:
        link, first = simulation.link, follow(simulation)
        explain(simulation, first, simulation.opened, 5)
        opened, in_progress = play_second_run(simulation, folder)
        simulation.processes.kill()
        wait_for(lambda: link.rpc.request("txpool_status")["pending"] == "0x0")

        write_toml(folder / "invite.toml", link.invite.model_dump(exclude_none=True), "An invite")
        for run, keyed in zip(link.read().runs.values(), (simulation.opened, opened), strict=True):
            write_evidence(link, run, folder / f"evidence-{run.id}", keyed.run_key)
            write_run_key(keyed.run_key, folder / f"{run.id}.key")
        yield SimpleNamespace(
            folder=folder,
            simulation=simulation,
            runs=link.ledger.runs,
            keyholders={1: lambda _: simulation.opened.run_key, 2: lambda _: opened.run_key},
            in_progress=in_progress,
        )


@pytest.fixture
def evidence(played, tmp_path):
    """A copy of the first run's, to be tampered with."""
    return shutil.copytree(played.folder / "evidence-1", tmp_path / "evidence")
