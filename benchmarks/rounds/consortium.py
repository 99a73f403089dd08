"""A federation run by the `fedseal` program alone, with a folder for each member, as people would run it."""

import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import tomlkit

from fedseal.node.config.federation import read_invite
from fedseal.node.link import Link

from .machine import ONE_THREAD, end

PROGRAM = Path(sys.executable).with_name("fedseal")
PATIENCE_SECONDS = 600
COLUMNS = 12


class Consortium(ExitStack):
    """Leaving it ends the programs that it started. `seconds` has every command's times, by name."""

    def __init__(self, folder: Path, sites: Sequence[str], environment: dict[str, str] | None = None) -> None:
        super().__init__()
        self.folder, self.sites = folder, sites
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self._started: dict[Path, subprocess.Popen] = {}
        settings = {"FEDSEAL_PASSWORD": "benchmark", "FEDSEAL_INDEX": str(folder / "index")}
        self._environment = os.environ | ONE_THREAD | settings | (environment or {})
        for member in ("admin", *sites):
            (folder / member).mkdir(parents=True)

    def run(self, member: str, command: str, *arguments: object, name: str | None = None) -> None:
        words, start = [PROGRAM, *command.split(), *map(str, arguments)], time.monotonic()
        done = subprocess.run(
            words,
            cwd=self.folder / member,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        if done.returncode:
            raise RuntimeError(f"`fedseal {command}` failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        self.seconds[name or command].append(time.monotonic() - start)

    def start(self, member: str, command: str, *arguments: object, inside: Sequence[str] = ()) -> None:
        log = self.folder / member / f"{command}.log"
        with log.open("w") as output:
            self._started[log] = subprocess.Popen(
                [*inside, PROGRAM, command, *map(str, arguments)],
                cwd=self.folder / member,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self.callback(end, self._started[log])

    def wait_until(self, condition: Callable[[], object], name: str) -> None:
        start = time.monotonic()
        while not condition():
            for log, process in self._started.items():
                if process.poll() is not None:
                    raise RuntimeError(f"`fedseal {log.stem}` ended:\n{log.read_text()[-2000:]}")
            if time.monotonic() > start + PATIENCE_SECONDS:
                raise TimeoutError(f"Gave up waiting for {name}.")
            time.sleep(0.05)
        self.seconds[name].append(time.monotonic() - start)

    def found(self, federation: dict, rows: int) -> Link:
        """Deploys, admits the sites with `rows` rows each, and drafts run.toml."""
        (self.folder / "admin/federation.toml").write_text(tomlkit.dumps(federation))
        self.run("admin", "deploy")
        for seed, site in enumerate(self.sites):
            write_table(self.folder / site / "rows.csv", rows, seed)
            self.run(site, "join", "../admin/invite.toml", "--data", "rows.csv")
        self.run("admin", "member add", *(f"../{site}/card.toml" for site in self.sites))
        self.run("admin", "init", "--from", f"../{self.sites[0]}/rows.csv", "--target", "outcome")
        return Link(read_invite(self.folder / "admin/invite.toml"))

    def propose(self, rows: int, **tables: dict) -> None:
        """Starts the drafted run with these settings changed, and has every site approve it."""
        path = self.folder / "admin/run.toml"
        run = tomlkit.parse(path.read_text()).unwrap()
        run["roster"] = {"trainers": dict.fromkeys(self.sites, rows), "validators": self.sites[:3]}
        changed = {name: run.get(name, {}) | table for name, table in tables.items()}
        path.write_text(tomlkit.dumps(run | changed))
        self.run("admin", "run start")
        for site in self.sites:
            self.run(site, "approve", 1, "--yes")


def write_table(path: Path, rows: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((rows, COLUMNS))
    outcome = values @ np.linspace(-1, 1, COLUMNS) + rng.standard_normal(rows) > 0
    header = ",".join([*(f"measure_{number}" for number in range(COLUMNS)), "outcome"])
    np.savetxt(path, np.column_stack([values, outcome]), "%.4g", ",", header=header, comments="")
