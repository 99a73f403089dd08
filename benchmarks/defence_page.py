"""Rewrites the tables of docs/defence.md from benchmarks/results/defence.json.

python -m benchmarks.defence_page
"""

import json
from collections.abc import Iterable
from typing import Any

from . import sketch_odds
from .rounds.machine import ROOT
from .rounds.report import MARKED
from .rounds.tables import table

PAGE, RESULTS = ROOT / "docs/defence.md", ROOT / "benchmarks/results/defence.json"
Results = dict[str, dict[str, Any]]


def from_the_start(results: Results) -> str:
    names = [name for name in results if name.startswith(("mlp/iid/", "mlp/dirichlet:0.5/"))]
    return _faults(results, [name for name in names if "@" not in name])


def cnn(results: Results) -> str:
    return _faults(results, [name for name in results if name.startswith("cnn/")])


def skewed(results: Results) -> str:
    return _faults(results, [name for name in results if "/dirichlet:0.1/" in name])


def late(results: Results) -> str:
    return _faults(results, ["mlp/dirichlet:0.5/without", *(name for name in results if "@" in name)])


def honest(results: Results) -> str:
    cases = {
        "mlp/unequal/honest": "sites 20 times apart in size",
        "400/dirichlet:0.5/honest": "400 parameters",
    }
    rows = [[title, *_accuracies(results[name]), _refused(results[name])] for name, title in cases.items()]
    return table(["Run", "fedseal", "Plain FedAvg", "Honest updates refused"], rows)


def odds(_: Results) -> str:
    shapes = {
        "spread over the CNN's 35 chunks": sketch_odds.spread_over(35),
        "spread over 2 chunks": sketch_odds.spread_over(2),
        "all in one chunk": sketch_odds.spread_over(1),
        "the same in each of 35 chunks": sketch_odds.repeated_in(35),
        "all in one coefficient": sketch_odds.in_one_coefficient(),
    }
    rows = []
    for name, row in shapes.items():
        within, *beyond = (sketch_odds.chance_to_pass(row, factor) for factor in (1, 2, 3, 20))
        rows.append([name, *(f"{each:.1e}" if each > 1e-12 else "< 1e-12" for each in (1 - within, *beyond))])
    return table(["Update", "Refused at the bound", "Passes at 2 times", "At 3 times", "At 20 times"], rows)


def _faults(results: Results, names: Iterable[str]) -> str:
    rows = []
    for name in names:
        _, split, fault = name.split("/")
        kind, _, first = fault.partition("@")
        accepted = results[name]["faulty_accepted_in"].values()
        let_in = ", ".join(str(sum(number >= int(first or 1) for number in each)) for each in accepted)
        label = "the 7 honest sites alone" if kind == "without" else f"`{kind}`"
        rows.append([f"`{split}`", label, *_accuracies(results[name]), let_in, _refused(results[name])])
    return table(["Split", "Fault", "fedseal", "Undefended", "Let in", "Honest updates refused"], rows)


def _accuracies(result: dict[str, Any]) -> list[str]:
    values = result["accuracy"], result["plaintext_accuracy"]
    return ["diverges" if value is None else f"{value:.2%}" for value in values]


def _refused(result: dict[str, Any]) -> str:
    return str(sum(map(len, result["honest_refused_in"].values())))


def main() -> None:
    results = json.loads(RESULTS.read_text())
    blocks = {block.__name__: block for block in (from_the_start, cnn, skewed, late, honest, odds)}
    PAGE.write_text(MARKED.sub(lambda at: f"{at[1]}{blocks[at[2]](results)}\n{at[3]}", PAGE.read_text()))


if __name__ == "__main__":
    main()
