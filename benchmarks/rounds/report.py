"""Rewrites the marked blocks of the performance page and of Block-CCL's README from the results."""

import argparse
import json
import re
from pathlib import Path

from . import tables
from .chart import draw
from .machine import ROOT
from .targets import targets

PAGES = ("docs/performance.md", "examples/block-ccl/README.md")
CHART, BLOCK_CCL_PICTURE = "docs/performance.png", "benchmarks/results/block_ccl.png"
PARTS = (
    "fedseal",
    "flare",
    "flower",
    "encryption",
    "large_model",
    "many_sites",
    "network",
    "commands",
    "block_ccl",
)
MARKED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


class Results(dict):
    def __missing__(self, part: str):
        raise tables.NotMeasured(f"Not measured yet. Run `make bench PARTS={part}`.")


def chart(results: Results) -> str:
    draw(results, ROOT / CHART)
    return f"![Time and CPU of a round in each framework]({Path(CHART).name})"


def block_ccl(results: Results) -> str:
    return f"{tables.block_ccl(results)}\n\n![Accuracy, loss and time by round](../../{BLOCK_CCL_PICTURE})"


BLOCKS = {
    block.__name__: block
    for block in (
        *(targets, chart, tables.side_by_side, tables.phases, tables.encryption, tables.scale),
        *(tables.formula, tables.network, tables.commands, tables.hardware, block_ccl),
    )
}


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.rounds.report", description=__doc__).parse_args()
    files = [ROOT / f"benchmarks/results/{part}.json" for part in PARTS]
    results = Results({path.stem: json.loads(path.read_text()) for path in files if path.exists()})
    for page in PAGES:
        (ROOT / page).write_text(filled((ROOT / page).read_text(), results))
    print(targets(results))


def filled(text: str, results: Results) -> str:
    def replace(marked: re.Match) -> str:
        try:
            content = BLOCKS[marked[2]](results)
        except tables.NotMeasured as reason:
            content = reason
        return f"{marked[1]}\n{content}\n\n{marked[3]}"

    return MARKED.sub(replace, text)


if __name__ == "__main__":
    main()
