"""Starts a framework's driver, and measures its rounds from outside. Every framework gets the same meter.

A driver works in the current folder. It logs a line when round 1 starts and when each round ends, and stays
until its standard input closes. Round 1 counts as start-up, and the later rounds are averaged.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path

import psutil

from ..peers.workload import require_averaging
from .machine import ONE_THREAD, Reading, end, peak_bytes

PATIENCE_SECONDS, POLL_SECONDS = 400, 0.005


@dataclass(frozen=True)
class Driver:
    command: Sequence[object]
    environment: Mapping[str, str] = field(default_factory=dict)
    log: str = "rounds"
    boundary: str = "round"
    # Whether it prints more figures, as JSON, once its input has closed.
    has_details: bool = False


def measure(driver: Driver, sites: int, rounds: int) -> dict:
    """`rounds` includes the first. After a failure, the folder with the logs stays."""
    folder = Path(tempfile.mkdtemp(prefix="benchmark-"))
    start = Reading.take()
    with (folder / "driver.log").open("w") as log:
        process = subprocess.Popen(
            list(map(str, driver.command)),
            cwd=folder,
            env={**os.environ, **ONE_THREAD, **driver.environment, "BENCHMARK_FOLDER": str(folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE if driver.has_details else log,
            stderr=log,
        )
    try:
        ends = islice(boundaries(folder / driver.log, driver.boundary, process), 1, None)
        clocks, first = [next(ends)], Reading.take()
        clocks += islice(ends, rounds - 1)
        last, memory = Reading.take(), memory_of(process.pid)
        details = json.loads(process.communicate(timeout=PATIENCE_SECONDS)[0]) if driver.has_details else {}
        require_averaging(folder, sites, rounds)
    except Exception as error:
        error.add_note(f"The logs are in {folder}.")
        raise
    finally:
        end(process)
    shutil.rmtree(folder, ignore_errors=True)
    return {
        "sites": sites,
        "seconds": (clocks[-1] - clocks[0]) / (rounds - 1),
        "each_round_seconds": [later - earlier for earlier, later in pairwise(clocks)],
        "cpu_seconds": (last.ours - first.ours) / (rounds - 1),
        "bytes": (last.loopback_bytes - first.loopback_bytes) // (rounds - 1),
        "start_seconds": clocks[0] - start.clock,
        "cores_used_by_others": max(first.cores_used_by_others(start), last.cores_used_by_others(first)),
        **memory,
        **details,
    }


def boundaries(log: Path, pattern: str, process: subprocess.Popen) -> Iterator[float]:
    """The moment at which each matching line appears."""
    log.touch()
    with log.open(errors="replace") as lines:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while process.poll() is None and time.monotonic() < deadline:
            line = lines.readline()
            if re.search(pattern, line):
                deadline = time.monotonic() + PATIENCE_SECONDS
                yield time.monotonic()
            elif not line:
                time.sleep(POLL_SECONDS)
    raise RuntimeError("The driver failed, or its rounds stalled.")


def memory_of(pid: int) -> dict[str, int]:
    """The total counts a page that several processes share only once."""
    peaks, shares = [], []
    for process in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
        with contextlib.suppress(psutil.Error, OSError):
            peaks.append(peak_bytes(process.pid))
            shares.append(process.memory_full_info().pss)
    return {"largest_process_peak_bytes": max(peaks), "total_memory_bytes": sum(shares)}
