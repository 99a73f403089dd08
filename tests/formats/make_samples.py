"""Plays one small run through the commands, and keeps what it stored in a new archive.

PYTHONPATH=tests python tests/formats/make_samples.py tests/formats/samples/NAME.zip

Its keys and records are made up on the spot, and guard nothing.
"""

import json
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from support.commands import Shell, write_patients
from support.federations import wait_for

from fedseal.node.config.federation import read_invite
from fedseal.node.devnet.anvil import Devnet
from fedseal.node.link import Link
from fedseal.node.site.journal import Journal

PASSWORD = "only for a sample"
SITES = ("north", "south")
RUN = """
[roster]
trainers = { north = 100, south = 100 }
validators = ["north"]

[privacy]
min_contributors = 2

[training]
rounds = 1

[rewards]
pool = 1

[schema]
kind = "table"
columns = [
    { name = "age", kind = "number", range = [10, 100] },
    { name = "outcome", kind = "label", classes = ["ill", "well"] },
]
"""
MODEL = """from torch import nn


def build_model(schema):
    return nn.Linear(schema.input_shape[0], schema.outputs)
"""
KEPT = ("keystore.json", "invite.toml", "card.toml", "site.toml", "state/journal.sqlite", "run.key")
KEPT += ("rows.csv", "expected.json")


def play(root, shell, url):
    """North trains and validates, and its folder ends up with every sample."""

    def start(name, *arguments):
        return shell.fork(root / name, *arguments, FEDSEAL_PASSWORD=PASSWORD)

    def fedseal(name, *arguments):
        job = start(name, *arguments)
        assert job.finish() == 0, job.output
        return job.output

    for name in ("admin", *SITES):
        (root / name).mkdir()
    (root / "admin" / "run.toml").write_text(RUN)
    (root / "admin" / "model.py").write_text(MODEL)
    write_patients(root / "north" / "rows.csv", 2, seed=0)
    fedseal("admin", "deploy", "--rpc", url)
    for name in SITES:
        write_patients(root / name / "patients.csv", 100, seed=name)
        fedseal(name, "join", "../admin/invite.toml", "--data", "patients.csv")
        fedseal("admin", "member", "add", f"../{name}/card.toml")
    fedseal("admin", "run", "start")
    for name in SITES:
        fedseal(name, "approve", 1, "--yes")
        start(name, "node")
    link = Link(read_invite(root / "admin" / "invite.toml"), patient=True)
    wait_for(lambda: link.read().run().ending is not None, shell.transcript)
    wait_for(lambda: len(link.read().run().latest.scores) == len(SITES), shell.transcript)

    fedseal("north", "export", "--out", "bundle")
    fedseal("north", "explain", "bundle", "rows.csv", "--federated", "--yes")
    audited = fedseal("north", "audit", "--out", "evidence", "--save-key", "run.key", "--json")
    predicted = fedseal("north", "predict", "bundle", "rows.csv", "--json")
    expected = {"password": PASSWORD, "audit": document(audited), "predict": document(predicted)}
    (root / "north" / "expected.json").write_text(json.dumps(expected, indent=1))


def document(output):
    """The JSON among a command's progress lines."""
    return json.loads(output[output.index("{") : output.rindex("}") + 1])


def main(archive):
    if archive.exists():
        sys.exit(f"{archive} must keep opening as it is. Name a new archive.")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        with Devnet() as chain, closing(Shell(root)) as shell:
            play(root, shell, chain.url)
        north, samples = root / "north", root / "samples"
        Journal(north / "state").close()  # which folds the write-ahead log into the one file
        (samples / "state").mkdir(parents=True)
        for file in KEPT:
            shutil.copy(north / file, samples / file)
        for folder in ("bundle", "evidence"):
            shutil.copytree(north / folder, samples / folder)
        shutil.make_archive(str(archive.with_suffix("")), "zip", samples)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
