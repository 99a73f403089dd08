"""Runs fedseal's commands as processes: through a shell, or forked, which saves importing torch each time."""

import multiprocessing
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.federations import PATIENCE_SECONDS, wait_for

from fedseal.node.cli.main import main
from fedseal.node.devnet.anvil import tie_to_this_process


@dataclass
class Job:
    """`process` is a subprocess's or multiprocessing's. `log` has its stdout and stderr."""

    process: object
    log: Path

    @property
    def output(self):
        return self.log.read_text()

    @property
    def code(self):
        return self.process.poll() if isinstance(self.process, subprocess.Popen) else self.process.exitcode

    def finish(self):
        if isinstance(self.process, subprocess.Popen):
            return self.process.wait(PATIENCE_SECONDS)
        self.process.join(PATIENCE_SECONDS)
        assert self.code is not None, self.output
        return self.code

    def wait_to_say(self, text, times=1):
        def has_said():
            has_ended, count = self.code is not None, self.output.count(text)
            assert count >= times or not has_ended, self.output
            return count >= times

        wait_for(has_said, lambda: self.output)


class Shell:
    """Closing it kills all that it started. Its jobs see no FEDSEAL_* variable of the test's own."""

    def __init__(self, scratch):
        self._scratch = Path(tempfile.mkdtemp(dir=scratch))
        self._jobs = []
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("FEDSEAL_")
        }
        self.environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.environment["FEDSEAL_INDEX"] = str(self._scratch / "index")

    def start(self, command, folder, stdin=subprocess.DEVNULL, **variables):
        """`command` is a line for bash, or a list of arguments."""
        log = self._new_log()
        with log.open("w") as output:
            process = subprocess.Popen(
                ["bash", "-ec", command] if isinstance(command, str) else command,
                cwd=folder,
                env=self.environment | variables,
                stdin=stdin,
                stdout=output,
                stderr=output,
                preexec_fn=_as_at_a_terminal(),
            )
        self._jobs.append(Job(process, log))
        return self._jobs[-1]

    def fork(self, folder, *arguments, **variables):
        log = self._new_log()
        settings = (folder, arguments, self.environment | variables, log, _as_at_a_terminal())
        process = multiprocessing.get_context("fork").Process(target=_run_fedseal, args=settings)
        process.start()
        self._jobs.append(Job(process, log))
        return self._jobs[-1]

    def transcript(self):
        return "\n".join(job.output for job in self._jobs)

    def close(self):
        for job in reversed(self._jobs):
            job.process.kill()
            job.finish()

    def _new_log(self):
        log = self._scratch / f"{len(self._jobs)}.log"
        log.touch()
        return log


def _as_at_a_terminal():
    """What a child runs first. It heeds Ctrl-C even where the tests themselves ignore it."""
    tie = tie_to_this_process()

    def prepare():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        if tie:
            tie()

    return prepare


def _run_fedseal(folder, arguments, environment, log, prepare):
    prepare()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["fedseal", *map(str, arguments)]
    sys.stdout = sys.stderr = log.open("a", buffering=1)
    main()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def write_patients(path, rows, seed):
    """Made-up records, in which the old are ill."""
    rng, lines = random.Random(seed), ["age,smoker,pressure,outcome"]
    for _ in range(rows):
        age = rng.randint(20, 90)
        outcome = "ill" if age + rng.gauss(0, 8) > 55 else "well"
        lines.append(f"{age},{rng.choice(['yes', 'no'])},{rng.uniform(100, 160):.1f},{outcome}")
    path.write_text("\n".join(lines) + "\n")
