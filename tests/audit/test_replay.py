"""What an audit says of runs that the contracts really played."""

import hashlib
import json
import os
import subprocess
import sys

import pytest
from eth_account import Account
from markdown_it import MarkdownIt

from fedseal.node.audit import chain
from fedseal.node.audit.chain import ChainSource
from fedseal.node.audit.markdown import render
from fedseal.node.audit.replay import Replay, audit, audit_folder, no_key
from fedseal.node.audit.report import MemberResult, Report, RoundResult
from fedseal.node.errors import ConfigError, IdentityError

# Fails if the command imported torch, which executing the run's code would take.
WITHOUT_TORCH = """
import atexit, os, sys
atexit.register(lambda: "torch" in sys.modules and os._exit(99))
from fedseal.node.cli.main import main
main()
"""


def fedseal(folder, *arguments):
    command = [sys.executable, "-c", WITHOUT_TORCH, *map(str, arguments)]
    environment = os.environ | {"FEDSEAL_PASSWORD": "open sesame"}
    return subprocess.run(
        command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def test_every_kind_of_round_is_rederived(played):
    report = audit_folder(played.folder / "evidence-1", played.keyholders[1])
    assert (report.problem, report.unchecked, report.state) == (None, [], "completed")
    assert [(each.outcome, each.left_out, each.rederived) for each in report.rounds] == [
        ("updated", {}, True),
        ("updated", {"west": "oversized"}, True),
        ("void", {"west": "oversized"}, True),
        ("too-few-submitted", {"east": "declined"}, None),
        ("too-few-accepted", {"east": "oversized", "west": "oversized"}, None),
        ("updated", {}, True),
    ]
    assert [(job.kind, job.outcome, job.rederived) for job in report.explanations] == [
        ("instances", "done", True),
        ("importance", "done", True),
    ]
    run = played.runs[1]
    assert (report.run_hash, report.rounds[-1].model) == (run.hash.hex(), run.model.hex())
    assert sum(member.earned_wei for member in report.members) == run.pool - run.refunded > 0


def test_validators_who_lied_are_named(played):
    assert audit_folder(played.folder / "evidence-1", played.keyholders[1]).remarks == [
        "Round 1: east posted a wrong key share.",
        "Round 1: east did not vote for the model that the sum gives.",
        "Round 2: south posted a wrong key share.",
        "Round 2: east posted a wrong key share.",
    ]


def test_without_the_key_it_says_what_it_could_not_check(played):
    report = audit_folder(played.folder / "evidence-1")
    assert report.verified and not report.to_json()["complete"]
    assert report.unchecked == [
        "The sum and model of round 0-2, 5 were not re-derived: that takes the run key."
    ]


def test_a_run_in_progress_and_then_stopped(played):
    before, after = played.in_progress, audit_folder(played.folder / "evidence-2", played.keyholders[2])
    for report, state in ((before, "in progress"), (after, "stopped")):
        assert (report.problem, report.unchecked, report.state) == (None, [], state)
        assert [each.round for each in report.rounds] == [0, 1, 2, 3, 4]
        assert report.rounds[-1].outcome == state
        assert [job.outcome for job in report.explanations] == ["done", "done"]
    assert audit(ChainSource(played.simulation.link, 2, before.block)).digest == before.digest != after.digest


def test_the_chain_and_the_folder_give_one_report(played, monkeypatch):
    monkeypatch.setattr(chain, "BLOCKS_AT_ONCE", 7)
    folder = played.folder / "evidence-1"
    report = audit(ChainSource(played.simulation.link, 1), played.keyholders[1])
    assert report == audit_folder(folder, played.keyholders[1])
    assert report.digest == hashlib.sha256((folder / "SHA256SUMS").read_bytes()).hexdigest()
    block = played.simulation.link.rpc.request("eth_getBlockByNumber", hex(report.block), False)
    assert block["hash"] == f"0x{report.block_hash}"
    assert render(report) == (folder / "report.md").read_text()


def test_a_replay_holds_one_round_at_a_time(played):
    source = ChainSource(played.simulation.link, 1)
    replay, held = Replay(source, no_key, Report()), set()
    for entry in source.entries():
        replay.follow(entry)
        held |= {len(run.rounds) + len(run.jobs) for run in replay._ledger.runs.values()}
    assert held == {0, 1}


def test_the_evidence_holds_no_key(played):
    identities = [played.simulation.admin, *played.simulation.identities.values()]
    secrets = [played.simulation.opened.run_key, *(identity.private_key for identity in identities)]
    files = [path for path in (played.folder / "evidence-1").rglob("*") if path.is_file()]
    everything = b"".join(path.read_bytes() for path in files)
    assert files and not any(key in everything or key.hex().encode() in everything for key in secrets)
    assert (played.folder / "1.key").stat().st_mode & 0o777 == 0o600


def test_another_key_or_run_is_refused(played):
    with pytest.raises(IdentityError, match="not this run's key"):
        audit_folder(played.folder / "evidence-1", played.keyholders[2])
    with pytest.raises(ConfigError, match="from 1 to 2"):
        ChainSource(played.simulation.link, "3")


def test_a_member_writes_evidence_that_a_stranger_verifies(played, tmp_path):
    invite, site = played.simulation.link.invite, tmp_path / "site"
    site.mkdir()
    keystore = Account.encrypt(played.simulation.identities["west"].private_key, "open sesame", iterations=2)
    (site / "key.json").write_text(json.dumps(keystore))
    (site / "site.toml").write_text(
        f'name = "west"\nkeystore = "key.json"\ninvite = "{played.folder / "invite.toml"}"\n'
        f'[rpc]\nurl = "{invite.rpc}"\n'
    )
    written = fedseal(site, "audit", "--run", 1, "--out", "../evidence", "--save-key", "../run.key")
    assert written.returncode == 0, written.stderr
    assert "Run 1 is verified" in written.stdout

    checked = json.loads(
        fedseal(tmp_path, "audit", "--from", "evidence", "--key", "run.key", "--json").stdout
    )
    assert checked["complete"] and checked["digest"] in written.stdout

    again = fedseal(site, "audit", "--out", "../evidence")
    assert again.returncode == 3 and "is not empty" in again.stderr

    with (tmp_path / "evidence/events/round-00002.jsonl").open("ab") as file:
        file.write(b" ")
    failed = fedseal(tmp_path, "audit", "--from", "evidence", "--json")
    assert failed.returncode == 7 and "in round 2" in failed.stderr
    assert json.loads(failed.stdout).items() >= {"verified": False, "round": 2}.items()


def test_an_onlooker_needs_only_the_invite(played):
    result = fedseal(played.folder, "audit")
    assert result.returncode == 0, result.stderr
    assert "Run 2 holds no contradiction" in result.stdout and "that takes the run key" in result.stdout


def test_calldata_cannot_be_pruned(played):
    result = fedseal(played.folder, "prune", "--yes")
    assert result.returncode == 3 and "calldata" in result.stderr


@pytest.mark.parametrize(
    "name", ["<script>a</script>", "a | b\n# c", "![x](http://y)", "**a** `b` \\", "&lt;"]
)
def test_a_name_stays_text(name):
    def tags(name):
        report = Report(
            rounds=[RoundResult(1, "updated", [], {name: "absent"}, 1.0, None)],
            members=[MemberResult(name, "0x00", 0, 0)],
            remarks=[f"Round 1: {name} gave no key share."],
        )
        tokens = MarkdownIt("commonmark").enable("table").parse(render(report))
        flat = [child for token in tokens for child in (token, *(token.children or ()))]
        assert name.replace("\n", "\\n") in [token.content for token in flat if token.type == "text"]
        return [token.type for token in flat]

    assert tags(name) == tags("north")
