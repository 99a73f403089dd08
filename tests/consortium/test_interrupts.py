"""However `demo` or `simulate` is ended, its chain and its nodes end with it."""

import itertools
import os
import signal
import sys
import time
from contextlib import suppress

import psutil
import pytest
from support import commands
from support.federations import NEVER, wait_for

from fedseal.node import interrupts
from fedseal.node.daemon import Daemon


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a killed process's children")
@pytest.mark.parametrize(
    "ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name
)
@pytest.mark.parametrize("command", ["demo", "simulate"])
def test_no_process_is_left_behind(consortium, command, ending):
    """`demo` is ended as its nodes start, and `simulate` in mid-run."""
    consortium.write_run("user", [], [])
    arguments = ["run.toml", "patients.csv"] if command == "simulate" else []
    job = consortium.start("user", command, *arguments)
    parent = psutil.Process(job.process.pid)
    if command == "simulate":
        job.wait_to_say("Round 1/")
    wait_for(lambda: len(parent.children()) >= 5, lambda: job.output)
    children = parent.children(recursive=True)

    # A terminal sends Ctrl-C to the whole group.
    (os.killpg if ending is signal.SIGINT else os.kill)(parent.pid, ending)
    assert job.finish() == (-ending if ending is signal.SIGKILL else 130), job.output
    wait_for(lambda: all(map(is_gone, children)), lambda: repr(children))
    assert "Traceback" not in job.output


@pytest.mark.parametrize("child", [1, 2], ids=["the chain", "a node"])
def test_an_interrupt_in_the_middle_of_a_fork_is_not_lost(consortium, monkeypatch, child):
    forks, real = itertools.count(1), commands.main

    def interrupt():
        if next(forks) == child:
            signal.raise_signal(signal.SIGTERM)

    def main():
        os.register_at_fork(after_in_parent=interrupt)
        real()

    monkeypatch.setattr(commands, "main", main)
    consortium.write_run("user", [], [], rounds=1)
    job = consortium.start("user", "simulate", "run.toml", "patients.csv")
    assert job.finish() == 130, job.output


def test_an_interrupt_that_a_library_swallows_comes_again(devnet, consortium, monkeypatch):
    def swallow_one(_):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        time.sleep(NEVER)

    consortium.deploy(devnet.url)
    monkeypatch.setattr(interrupts, "REPEAT_SECONDS", 1)
    monkeypatch.setattr(Daemon, "run", swallow_one)
    assert consortium.run("admin", "node").endswith("Stopped\n")


def test_an_interrupt_in_a_finalizer_comes_again_with_no_traceback(devnet, consortium, monkeypatch):
    class Interrupted:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    def drop_one(_):
        Interrupted()
        time.sleep(NEVER)

    consortium.deploy(devnet.url)
    monkeypatch.setattr(Daemon, "run", drop_one)
    output = consortium.run("admin", "node")
    assert output.endswith("Stopped\n") and "Traceback" not in output
