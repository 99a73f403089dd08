"""What a measurement ran on, and what else was running."""

import contextlib
import os
import platform
import re
import subprocess
import time
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


@dataclass(frozen=True)
class Reading:
    """Counters at one moment. `ours` covers all descendants of this process, living or not."""

    clock: float
    ours: float
    others: float
    loopback_bytes: int

    @classmethod
    def take(cls) -> "Reading":
        clock, own, machine = time.monotonic(), os.times(), psutil.cpu_times()
        ours = own.children_user + own.children_system
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                ours += sum(process.cpu_times()[:4])
        others = machine.user + machine.nice + machine.system - ours - own.user - own.system
        return cls(clock, ours, others, psutil.net_io_counters(pernic=True)["lo"].bytes_sent)

    def cores_used_by_others(self, earlier: "Reading") -> float:
        return max(0.0, self.others - earlier.others) / (self.clock - earlier.clock)


def describe() -> dict[str, object]:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "processor": processor[1] if processor else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "python": platform.python_version(),
        "commit": subprocess.check_output(["git", "describe", "--always"], cwd=ROOT, text=True).strip(),
        "date": date.today().isoformat(),
    }


def peak_bytes(pid: int) -> int:
    """The process's largest resident size so far."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def end(process: subprocess.Popen) -> None:
    """Kills a child and all that it started."""
    if process.poll() is None:
        for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                each.kill()
    process.wait()
