"""Runs parts of the benchmark. Each writes its own JSON, and one that fails doesn't stop the others."""

import argparse
import json
import signal
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import parts
from .commands import time_commands
from .machine import ROOT, Reading, describe
from .network import across_a_network

PARTS = {
    "fedseal": parts.fedseal_alone,
    "flare": parts.flare_alone,
    "flower": parts.flower_alone,
    "encryption": parts.encryption,
    "large_model": parts.large_model,
    "many_sites": parts.many_sites,
    "network": across_a_network,
    "commands": time_commands,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rounds", description=__doc__)
    parser.add_argument("parts", nargs="+", choices=[*PARTS, "block_ccl"])
    parser.add_argument("--mnist", type=Path, metavar="DIR", help="MNIST's idx files, for block_ccl")
    parser.add_argument("--rehearse", type=Path, metavar="DIR", help="the smallest sizes, written to DIR")
    options = parser.parse_args()
    if "block_ccl" in options.parts and not options.mnist:
        parser.error("block_ccl needs MNIST. Pass --mnist DIR, or MNIST=DIR to make.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    folder, failed = options.rehearse or ROOT / "benchmarks/results", []
    folder.mkdir(parents=True, exist_ok=True)
    for name in options.parts:
        print(f"{name}: started", file=sys.stderr)
        try:
            part = PARTS.get(name) or partial(parts.block_ccl, options.mnist, folder)
            run_part(part, folder / f"{name}.json", rehearsal=bool(options.rehearse))
        except Exception:
            traceback.print_exc()
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


def run_part(part: Callable[[bool], dict], path: Path, rehearsal: bool) -> None:
    start = Reading.take()
    result = part(rehearsal)
    finish = Reading.take()
    # A run's own reading is the better one: the processes that its end kills count as others' afterwards.
    by_run = [run["cores_used_by_others"] for run in result.get("runs", ()) if "cores_used_by_others" in run]
    seconds, others = finish.clock - start.clock, max(by_run, default=finish.cores_used_by_others(start))
    text = json.dumps({"machine": describe(), "seconds": seconds, "cores_used_by_others": others, **result})
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.4g}"))
    path.write_text(json.dumps(rounded, indent=1) + "\n")
    print(f"{path.stem}: {seconds:.0f} s, while other processes used {others:.2f} cores", file=sys.stderr)


if __name__ == "__main__":
    main()
