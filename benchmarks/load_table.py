"""Time and peak memory of loading a large CSV file.

python benchmarks/load_table.py                      a synthetic table of 1,000,000 rows
python benchmarks/load_table.py --repeat FILE --target COLUMN    the rows of your own file, repeated

The load runs in a fresh process. Memory is the rise of its peak resident size, so this needs Linux or macOS.
"""

import argparse
import gzip
import itertools
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from fedseal.trainer.data.draft import draft_schema
from fedseal.trainer.data.load import load
from fedseal.trainer.data.schema import Schema

RESULTS = Path(__file__).with_name("results")


def synthetic_lines(rows: int) -> Iterator[str]:
    """An id, a date, 8 decimals of which one has gaps, 4 whole numbers, 4 categories and a label."""
    rng = np.random.default_rng(0)
    numbered = [f"{kind}{index}" for kind, count in (("x", 8), ("n", 4), ("c", 4)) for index in range(count)]
    yield ",".join(["id", "day", *numbered, "label"]) + "\n"
    for start in range(0, rows, 10_000):
        count = min(10_000, rows - start)
        days = np.datetime64("2015-01-01") + rng.integers(3650, size=count)
        decimals = [[f"{value:.4f}" for value in each] for each in rng.normal(50, 20, (8, count)).tolist()]
        decimals[0][::20] = [""] * len(decimals[0][::20])
        columns = [
            map(str, range(start, start + count)),
            days.astype(str).tolist(),
            *decimals,
            *rng.integers(1000, size=(4, count)).astype(str).tolist(),
            *rng.choice(["north", "south", "east", "west", "abroad"], (4, count)).tolist(),
            rng.choice(["no", "yes"], count).tolist(),
        ]
        yield from (",".join(cells) + "\n" for cells in zip(*columns, strict=True))


def repeated_lines(path: Path, rows: int, has_header: bool) -> Iterator[str]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        lines = [line.rstrip("\n") + "\n" for line in file if line.strip()]
    yield from lines[:has_header]
    yield from itertools.islice(itertools.cycle(lines[has_header:]), rows)


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def measure(path: Path, schema: Schema) -> dict[str, float]:
    before, cpu, wall = peak_bytes(), time.process_time(), time.perf_counter()
    records = load(path, schema)
    cpu, wall, rise = time.process_time() - cpu, time.perf_counter() - wall, peak_bytes() - before
    size = path.stat().st_size
    return {
        "rows": len(records),
        "file_bytes": size,
        "load_cpu_seconds": round(cpu, 2),
        "load_wall_seconds": round(wall, 2),
        "memory_over_file": round(rise / size, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeat", type=Path, metavar="FILE")
    parser.add_argument("--target", default="label", help="a name, or a position if the file has no header")
    options = parser.parse_args()
    # A child inherits its parent's peak, so it is started before this process holds any data.
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with fresh, tempfile.TemporaryDirectory() as folder:
        fresh.submit(peak_bytes).result()
        path = Path(folder, "table.csv")
        with path.open("w", encoding="utf-8") as file:
            if options.repeat:
                file.writelines(repeated_lines(options.repeat, options.rows, not options.target.isdigit()))
            else:
                file.writelines(synthetic_lines(options.rows))
        start = time.process_time()
        schema = draft_schema(path, options.target).schema
        result = {"version": 1, "draft_cpu_seconds": round(time.process_time() - start, 2)}
        text = json.dumps(result | fresh.submit(measure, path, schema).result(), indent=2)
    print(text)
    if not options.repeat:
        (RESULTS / "load_table.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
