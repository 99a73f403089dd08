"""What a user meets before any work starts: help, examples, the version and completion."""

import os
import shlex
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import click
import pytest

from fedseal.node.cli.main import fedseal

PROGRAM = Path(sys.executable).with_name("fedseal")


def leaves(command=fedseal, path=()):
    if not isinstance(command, click.Group):
        yield pytest.param(command, path, id=" ".join(path))
        return
    context = click.Context(command)
    for name in command.list_commands(context):
        yield from leaves(command.get_command(context, name), (*path, name))


@pytest.mark.parametrize(("command", "path"), list(leaves()))
def test_each_command_has_an_example_that_it_accepts(command, path):
    examples = [
        shlex.split(line) for line in command.help.splitlines() if line.strip().startswith("fedseal ")
    ]
    assert examples
    for words in examples:
        assert tuple(words[1 : 1 + len(path)]) == path
        command.make_context(path[-1], words[1 + len(path) :])


def test_help_loads_no_heavy_library():
    traced = subprocess.run(
        [PROGRAM, "--help"], env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in traced.stderr.splitlines()}
    assert "simulate" in traced.stdout and "click" in imported
    assert not imported & {"torch", "numpy", "web3", "pydantic", "fastapi"}


def test_the_version_is_the_installed_one():
    assert subprocess.check_output([PROGRAM, "--version"], text=True) == f"fedseal {version('fedseal')}\n"


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("fedseal de", ["demo", "devnet", "deploy"]), ("fedseal run st", ["start", "stop"])],
)
def test_bash_completes_commands(typed, offered):
    script = f"""
        eval "$(_FEDSEAL_COMPLETE=bash_source {PROGRAM})"
        COMP_WORDS=({typed}) COMP_CWORD={typed.count(" ")}
        _fedseal_completion {PROGRAM}
        echo "${{COMPREPLY[@]}}"
    """
    assert subprocess.check_output(["bash", "-c", script], text=True).split() == offered


def test_a_missing_extra_names_its_install_command():
    code = "import sys; sys.modules['boto3'] = None; import fedseal.node.payloads.s3"
    failed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'fedseal[s3]'" in failed.stderr
