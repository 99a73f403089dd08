import json
import os
import re
from contextlib import closing
from importlib import import_module

import pytest
from eth_account import Account
from support.commands import Shell, write_patients

from fedseal.node.config.federation import read_invite
from fedseal.node.link import Link

PASSWORD = "correct horse"

# Forked commands inherit these.
for module in ("daemon", "admin.deploy", "admin.proposal", "site.folder"):
    import_module(f"fedseal.node.{module}")


class Consortium:
    """A folder for each member, in which commands run as a user would give them."""

    def __init__(self, root, shell):
        self.root, self.shell = root, shell

    def folder(self, name, key=None):
        """A new one gets records, and a keystore that is quick to open."""
        folder = self.root / name
        if not folder.exists():
            folder.mkdir()
            keystore = Account.encrypt(key or os.urandom(32), PASSWORD, kdf="pbkdf2", iterations=1)
            (folder / "keystore.json").write_text(json.dumps(keystore))
            write_patients(folder / "patients.csv", 100, seed=name)
        return folder

    def start(self, name, *arguments, **variables):
        return self.shell.fork(self.folder(name), *arguments, **{"FEDSEAL_PASSWORD": PASSWORD} | variables)

    def run(self, name, *arguments):
        job = self.start(name, *arguments)
        assert job.finish() == 0, job.output
        return job.output

    def fails(self, name, *arguments, **variables):
        """The exit code, and the one error message, which must come last."""
        job = self.start(name, *arguments, **variables)
        code = job.finish()
        assert "Traceback" not in job.output, job.output
        [start] = [found.start() for found in re.finditer(r"^(Error:|\S+ error )", job.output, re.M)]
        return code, job.output[start:].rstrip()

    def deploy(self, url):
        self.run("admin", "deploy", "--rpc", url)
        self.link = Link(read_invite(self.root / "admin" / "invite.toml"), patient=True)

    def join(self, name):
        self.run(name, "join", "../admin/invite.toml", "--data", "patients.csv")

    def admit(self, *names, options=()):
        for name in names:
            self.join(name)
        self.run("admin", "member", "add", *(f"../{name}/card.toml" for name in names), *options)

    def write_run(self, name, trainers, validators, roster="", rounds=1000, pool=0):
        """Wherever its model.py is executed, it leaves a file named `executed`."""
        counts = ", ".join(f"{trainer} = 100" for trainer in trainers)
        (self.folder(name) / "model.py").write_text(MODEL)
        (self.folder(name) / "run.toml").write_text(
            f"{SCHEMA}\n[training]\nrounds = {rounds}\n[rewards]\npool = {pool}\n"
            "[deadlines]\ntrain = 3600\ngrace = 8\n"
            f"[roster]\ntrainers = {{ {counts} }}\nvalidators = {json.dumps(validators)}\n{roster}\n"
        )


MODEL = """
from pathlib import Path
from torch import nn
Path("executed").touch()
def build_model(schema):
    return nn.Linear(schema.input_shape[0], schema.outputs)
"""
SCHEMA = """
[schema]
kind = "table"
columns = [
    { name = "age", kind = "number", range = [10, 100] },
    { name = "outcome", kind = "label", classes = ["ill", "well"] },
]
"""


@pytest.fixture
def consortium(tmp_path):
    with closing(Shell(tmp_path)) as shell:
        yield Consortium(tmp_path, shell)
