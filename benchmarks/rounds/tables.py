"""The tables of docs/performance.md. Each takes the parts' results by name."""

from collections.abc import Iterable, Sequence

from .formula import COSTS

Results = dict[str, dict]
Row = Sequence[object]
# Below this many cores for other processes, wall times can be compared.
QUIET = 0.15


class NotMeasured(Exception):
    """A part has no results yet."""


def table(header: Row, rows: Iterable[Row]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def megabytes(count: float) -> str:
    return figure(count / 1e6)


def find(runs: Iterable[dict], **wanted: object) -> dict:
    for run in runs:
        if wanted.items() <= run.items():
            return run
    raise NotMeasured


def contenders(results: Results) -> list[tuple[str, dict]]:
    """Whichever have been measured."""
    flare, flower = results.get("flare"), results.get("flower")
    named = [("fedseal", run) for run in results["fedseal"]["runs"]]
    if flare:
        named += [(f"FLARE {flare['version']}, {run['mode']}", run) for run in flare["runs"]]
    if flower:
        named += [(f"Flower {flower['version']}, SecAgg+", run) for run in flower["runs"]]
    return sorted(named, key=lambda pair: pair[1]["sites"])


def side_by_side(results: Results) -> str:
    header = (
        "Sites",
        "Framework",
        "Seconds a round",
        "CPU seconds",
        "MB sent",
        "Start to the end of round 1, s",
    )
    return table(
        (*header, "Largest process's peak, MB", "All processes, MB", "Cores used by others"),
        (
            (
                *(
                    run["sites"],
                    name,
                    figure(run["seconds"]),
                    figure(run["cpu_seconds"]),
                    megabytes(run["bytes"]),
                ),
                *(figure(run["start_seconds"]), megabytes(run["largest_process_peak_bytes"])),
                *(megabytes(run["total_memory_bytes"]), f"{run['cores_used_by_others']:.2f}"),
            )
            for name, run in contenders(results)
        ),
    )


def phases(results: Results) -> str:
    def column(run: dict) -> dict[str, str]:
        cells, in_duties = {}, 0.0
        for name, phase in run["phases"].items():
            cpu = sum(phase["cpu_seconds"].values())
            cells[f"{name.capitalize()}: wall / CPU, ms"] = (
                f"{1000 * phase['seconds']:,.0f} / {1000 * cpu:,.0f}"
            )
            in_duties += cpu
        return cells | {
            "Nodes following the chain: CPU, ms": f"{1000 * (run['nodes_cpu_seconds'] - in_duties):,.0f}",
            "Anvil: CPU, ms": f"{1000 * run['chain_cpu_seconds']:,.0f}",
            "Million gas, with payloads as calldata": figure(run["gas"] / 1e6),
            "One upload, bytes per parameter": figure(run["upload_bytes"] / run["parameters"]),
        }

    runs = results["fedseal"]["runs"]
    columns = [column(run) for run in runs]
    rows = [(name, *(each[name] for each in columns)) for name in columns[0]]
    return table(("A round", *(f"{run['sites']} sites" for run in runs)), rows)


def encryption(results: Results) -> str:
    result = results["encryption"]
    names = {
        "fedseal": "fedseal",
        "flare": "FLARE's `HEModelEncryptor`",
        "flower": "Flower's `secaggplus_mod`",
    }
    return table(
        (f"One update of {result['parameters']:,} parameters", "CPU seconds", "Bytes per parameter"),
        (
            (name, figure(result[key]["cpu_seconds"]), figure(result[key]["bytes_per_parameter"]))
            for key, name in names.items()
        ),
    )


def runs_over_s3(results: Results) -> list[dict]:
    return [*results["many_sites"]["runs"], *results.get("large_model", {}).get("runs", [])]


def scale(results: Results) -> str:
    header = ("Trainers", "Validators", "Parameters", "Seconds a round", "Trainer / validator, CPU seconds")
    return table(
        (*header, "Trainer / validator, MB added", "Gas for a submission"),
        (
            (
                *(run["sites"], run["validators"], f"{run['parameters']:,}", figure(run["seconds"])),
                " / ".join(figure(run[role]["cpu_seconds"]) for role in ("trainer", "validator")),
                " / ".join(megabytes(run[role]["added_memory_bytes"]) for role in ("trainer", "validator")),
                f"{run['submission_gas']:,}",
            )
            for run in (*results["many_sites"]["small"], *runs_over_s3(results))
        ),
    )


def formula(results: Results) -> str:
    checks, rows = runs_over_s3(results), []
    for cost in COSTS:
        factors = cost.fit(results["many_sites"]["small"])
        cells = (f"{figure(cost.predict(factors, run))} / {figure(cost.measured(run))}" for run in checks)
        rows.append((cost.name, f"`{cost.spell(factors)}`", *cells))
    sizes = (f"T={run['sites']}, V={run['validators']}, P={run['parameters'] / 1e6:.3g}" for run in checks)
    return table(("A round", "Formula", *sizes), rows)


def network(results: Results) -> str:
    result = results["network"]
    header = ("Sites", "Measured round trip, ms", "Seconds a block", "Confirmations")
    row = (result["sites"], figure(1000 * result["round_trip_seconds"]), result["block_seconds"])
    by_round = (", ".join(str(each[key]) for each in result["rounds"]) for key in ("blocks", "seconds"))
    return table((*header, "Blocks in each round", "Seconds"), [(*row, result["confirmations"], *by_round)])


def commands(results: Results) -> str:
    runs = results["commands"]["runs"]
    sizes = (f"{run['rows']:,} rows, {run['rounds']} rounds, {run['explained']} explained" for run in runs)
    slowest_first = sorted(runs[-1]["seconds"], key=lambda name: -runs[-1]["seconds"][name])
    rows = [(f"`{name}`", *(f"{run['seconds'][name]:.3f}" for run in runs)) for name in slowest_first]
    left_out = ", ".join(f"`{name}`" for name in results["commands"]["not_timed"])
    return table(("Seconds", *sizes), rows) + (f"\n\nNot timed: {left_out}." if left_out else "")


def block_ccl(results: Results) -> str:
    result = results["block_ccl"]
    return table(
        (
            "",
            f"Accuracy on {result['test_images']:,} test images",
            "Loss",
            "Seconds to set up",
            "Seconds of rounds",
        ),
        (
            (
                *(name, f"{trace['accuracy'][-1]:.2%}", figure(trace["loss"][-1])),
                *(figure(trace["setup_seconds"]), figure(sum(trace["round_seconds"]))),
            )
            for name, trace in (("fedseal", result["encrypted"]), ("Plain FedAvg", result["plain"]))
        ),
    )


def hardware(results: Results) -> str:
    def row(name: str, result: dict) -> Row:
        machine, others = result["machine"], result["cores_used_by_others"]
        return (
            f"`{name}`",
            "{processor}, {cores} cores, {memory_gib} GiB, Python {python}".format_map(machine),
            *(machine["date"], machine["commit"], f"{result['seconds']:.0f}"),
            f"{others:.2f}" + (" (too busy to compare wall times)" if others > QUIET else ""),
        )

    header = ("Part", "Machine", "Date", "Commit", "Seconds to run", "Cores used by others")
    return table(header, (row(name, result) for name, result in results.items()))
