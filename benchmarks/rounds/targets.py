"""The project's performance targets, each held against the results."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from .tables import NotMeasured, Results, figure, find, table


class Target(NamedTuple):
    name: str
    measured: Callable[[Results], float]
    at_least: float | None = None
    at_most: float | None = None

    def row(self, results: Results) -> tuple[str, str, str]:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        goal = "".join(f"{words} {bound:,}" for words, bound in bounds.items() if bound)
        with suppress(NotMeasured):
            value = self.measured(results)
            is_missed = not (self.at_least or 0) <= value <= (self.at_most or value)
            shown = f"{value:,}" if isinstance(value, int) else figure(value)
            return self.name, shown, goal + (": **missed**" if is_missed else "")
        return self.name, "not measured", goal


def against_flare(key: str, sites: int, mode: str) -> Callable[[Results], float]:
    def ratio(results: Results) -> float:
        theirs = find(results["flare"]["runs"], sites=sites, mode=mode)
        return theirs[key] / find(results["fedseal"]["runs"], sites=sites)[key]

    return ratio


def encrypting_against(peer: str) -> Callable[[Results], float]:
    return lambda results: (
        results["encryption"][peer]["cpu_seconds"] / results["encryption"]["fedseal"]["cpu_seconds"]
    )


def block_ccl_slowdown(results: Results) -> float:
    encrypted, plain = (results["block_ccl"][name] for name in ("encrypted", "plain"))
    return (encrypted["setup_seconds"] + sum(encrypted["round_seconds"])) / (
        plain["setup_seconds"] + sum(plain["round_seconds"])
    )


def added_megabytes(results: Results) -> float:
    runs = results["large_model"]["runs"]
    return max(run[role]["added_memory_bytes"] for run in runs for role in ("trainer", "validator")) / 1e6


def trainer_growth(results: Results) -> float:
    many, few = (
        find(results["many_sites"]["runs"], sites=50),
        find(results["many_sites"]["small"], sites=8, validators=5),
    )
    return many["trainer"]["cpu_seconds"] / few["trainer"]["cpu_seconds"]


def most_blocks(results: Results) -> int:
    return max(each["blocks"] for each in results["network"]["rounds"])


def submission_gas(results: Results) -> int:
    return max(run["submission_gas"] for key in ("small", "runs") for run in results["many_sites"][key])


def command_seconds(name: str) -> Callable[[Results], float]:
    return lambda results: max(run["seconds"][name] for run in results["commands"]["runs"])


TARGETS = [
    Target(
        "A round of 4 sites, times quicker than FLARE encrypted", against_flare("seconds", 4, "encrypted"), 3
    ),
    Target("The same with 8 sites", against_flare("seconds", 8, "encrypted"), 3),
    Target("A round of 4 sites, times quicker than FLARE plain", against_flare("seconds", 4, "plain")),
    Target("The same with 8 sites", against_flare("seconds", 8, "plain")),
    Target(
        "Start to the end of round 1, times quicker than FLARE",
        against_flare("start_seconds", 4, "encrypted"),
        2,
    ),
    Target("Block-CCL with its set-up, times as long as plain FedAvg", block_ccl_slowdown, at_most=1.5),
    Target("Encrypting a large update, times quicker than FLARE", encrypting_against("flare"), 4),
    Target("The same against Flower's masking", encrypting_against("flower"), 1),
    Target("MB that rounds of a large model add to any node", added_megabytes, at_most=400),
    Target("A trainer's CPU among 50, over that among 8", trainer_growth, at_most=1.5),
    Target("Blocks a round, without confirmations", most_blocks, at_most=6),
    Target("Gas for one submission over S3", submission_gas, at_most=183_000),
    Target("Seconds for `--help`", command_seconds("--help"), at_most=0.3),
    Target("Seconds for `status`", command_seconds("status"), at_most=1.5),
]


def targets(results: Results) -> str:
    return table(("", "Measured", "Target"), (target.row(results) for target in TARGETS))
