"""Follows docs/consortium.md, command by command."""

import json
import os
import pty
import re
import signal
from contextlib import closing
from pathlib import Path

from support.commands import Shell, free_port, write_patients
from support.federations import SITES, assert_each_round_was_played_once, wait_for

from fedseal.node.config.federation import read_invite
from fedseal.node.link import Link

HOW_TO = Path(__file__).parents[2] / "docs" / "consortium.md"
COMMAND = re.compile(r"^[^\n]*<<END\n.*?^END$|^[^\n]+", re.M | re.S)


def steps(text):
    for block in re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S):
        header, *commands = COMMAND.findall(block)
        for command in commands:
            yield header.removeprefix("# in ").split(", "), command


def test_the_how_to_works_as_written(tmp_path):
    for seed, name in enumerate(("admin", *SITES, "chain", "mail")):
        (tmp_path / name).mkdir()
        if name not in ("chain", "mail"):
            write_patients(tmp_path / name / ("sample.csv" if name == "admin" else "patients.csv"), 300, seed)

    said = {}
    with closing(Shell(tmp_path)) as shell:
        for folders, command in steps(HOW_TO.read_text().replace("8545", str(free_port()))):
            if command.endswith("&"):
                started = [shell.start(f"exec {command[:-1]}", tmp_path / name) for name in folders]
                if "devnet" in command:
                    started[0].wait_to_say("Devnet at")
            elif "--watch" in command:
                watcher = shell.start(f"exec {command}", tmp_path / folders[0])
                link = Link(read_invite(tmp_path / "mail" / "invite.toml"), patient=True)
                wait_for(lambda link=link: link.read().run().ending is not None, shell.transcript)
                watcher.wait_to_say("north")
                watcher.process.send_signal(signal.SIGINT)
                assert watcher.finish() in (0, 130)
            else:
                said[command] = run_at_a_terminal(shell, command, [tmp_path / name for name in folders])

        assert_each_round_was_played_once(link, rounds=3)
        model = link.ledger.run().model.hex()[:12]
        for name in SITES:
            log = tmp_path / name / "node.log"
            wait_for(lambda log=log: f"Round 3 ended: updated, model {model}" in log.read_text())
            assert " warning " not in log.read_text()

    for shown in ("def build_model", "Columns: age, smoker, pressure", "Any 2 of the 3", "1 may be down"):
        assert shown in said["fedseal approve 1"]
    assert re.fullmatch(r"Sent 0\.\d+ ETH to 0x\w+\.\n", said["fedseal claim"])
    cards = [json.loads(path.read_text()) for path in (tmp_path / "north" / "model").glob("*.json")]
    assert [card["scores"]["accuracy"] > 0.7 for card in cards if "scores" in card] == [True]
    assert any((tmp_path / "north" / "audit").iterdir())
    mailed = {path.name for path in (tmp_path / "mail").iterdir()}
    assert mailed == {"invite.toml", *(f"{name}.card.toml" for name in SITES)}

    for name in ("admin", *SITES):
        folder = tmp_path / name
        for path in (folder / "site.toml", folder / "keystore.json", *folder.glob("state/**/*")):
            assert path.stat().st_mode & 0o777 == (0o700 if path.is_dir() else 0o600), path
        assert (folder / "state").stat().st_mode & 0o777 == 0o700


def run_at_a_terminal(shell, command, folders):
    """In all folders at once, with a user at each who answers any question with yes."""
    terminals = [pty.openpty() for _ in folders]
    try:
        jobs = []
        for folder, (keyboard, terminal) in zip(folders, terminals, strict=True):
            os.write(keyboard, b"y\n")
            jobs.append(shell.start(command, folder, stdin=terminal))
        for job in jobs:
            assert job.finish() == 0, f"{command}\n{job.output}"
        return jobs[0].output
    finally:
        for descriptor in (each for pair in terminals for each in pair):
            os.close(descriptor)
