"""A whole run over a real S3 server, then its audit, and its pruning."""

import json
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from support.federations import follow, tiny_plan
from support.seaweed import Seaweed

from fedseal.contracts.types import Verdict
from fedseal.node.audit.chain import ChainSource
from fedseal.node.audit.evidence import write_evidence
from fedseal.node.audit.replay import audit, audit_folder
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.cli.prune import prune
from fedseal.node.config.federation import FederationConfig
from fedseal.node.config.toml import write_toml
from fedseal.node.devnet.anvil import Devnet
from fedseal.node.errors import ConfigError
from fedseal.node.payloads.digest import digest_of
from fedseal.node.roles.cast import cast
from fedseal.node.roles.trainer import Trainer
from fedseal.node.simulation.federation import launch

WEST = 3


class UnluckyTrainer(Trainer):
    """Its object is gone in round 1, and altered in round 2."""

    def submit(self, current):
        if current.number not in (1, 2):
            return super().submit(current)
        seat, payload = self.seat, self.encrypt(self.clipped(self.update(current), current), current)
        digest = digest_of(payload)
        if current.number == 2:
            altered = payload[:-1] + bytes([payload[-1] ^ 1])
            seat.store._client.put_object(**seat.store._object(digest), Body=altered)
        seat.send(seat.calls.submit(current.number, digest, len(payload)))


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bucket")
    with Seaweed() as server, Devnet() as chain, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        federation = FederationConfig(rpc=Endpoint(url=chain.url), s3=server.config)
        plan = replace(tiny_plan(folder, rounds=3), seed=0)
        with launch(plan, federation, {"west": partial(cast, trainer=UnluckyTrainer)}) as simulation:
            run = follow(simulation)
            simulation.asker(3).importance()
            write_toml(
                folder / "invite.toml", simulation.link.invite.model_dump(exclude_none=True), "An invite"
            )
            yield SimpleNamespace(folder=folder, link=simulation.link, run=run, key=simulation.opened.run_key)


def test_a_missing_or_altered_object_is_a_missing_update(bucket):
    verdicts = [each.findings[WEST].verdict for each in bucket.run.rounds.values()]
    assert verdicts == [Verdict.ACCEPTED, Verdict.MISSING, Verdict.MISSING, Verdict.ACCEPTED]
    assert [len(each.summed) for each in bucket.run.rounds.values() if each.model] == [4, 3, 3, 4]


def test_the_audit_says_what_pruning_took(bucket):
    link, run, folder = bucket.link, bucket.run, bucket.folder
    before = write_evidence(link, run, folder / "before", bucket.key)
    assert before.to_json()["complete"]

    arguments = ["--site", str(folder / "site.toml"), "--keep", "1", "--json"]
    assert isinstance(CliRunner().invoke(prune, arguments).exception, ConfigError)  # nobody said yes
    assert link.store.has(run.rounds[0].submitted[0])
    pruned = json.loads(CliRunner().invoke(prune, [*arguments, "--yes"]).stdout)
    shares = sum(len(run.rounds[number].key_shares) for number in range(3))
    assert pruned == {"run": 1, "rounds": [0, 1, 2], "jobs": [1], "deleted": 11 + shares + 4}
    assert json.loads(CliRunner().invoke(prune, arguments).stdout)["deleted"] == 0

    after = write_evidence(link, run, folder / "after", bucket.key)
    assert [each.rederived for each in after.rounds] == [False, False, False, True]
    assert after.unchecked == [
        "The sum and model of round 0-2 were not re-derived: payloads were pruned, lost or altered."
    ]
    assert after.digest == before.digest and after.explanations[0].rederived
    assert audit(ChainSource(link), lambda _: bucket.key) == after
    assert audit_folder(folder / "before", lambda _: bucket.key) == before

    link.store.delete(run.model)
    assert "The stored model of round 3 is gone or altered." in audit(ChainSource(link)).unchecked
