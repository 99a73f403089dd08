"""Wall time of every command and REST route, on a small input and on ten times that."""

import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from fedseal.contracts.types import Phase
from fedseal.node.cli.main import MODULES
from fedseal.node.link import Link

from ..peers.launching import free_port, is_listening
from .consortium import Consortium, write_table

SITES = ["north", "south", "east"]
# Each site's rows, the rounds that the chain holds, and the rows to explain.
SMALL = {"rows": 500, "rounds": 3, "explained": 2}
REPEATS = 3
ROUTES = [
    *("/health", "/metrics", "/v1/federation", "/v1/members", "/v1/status", "/v1/runs", "/v1/runs/1"),
    *("/v1/runs/1/rounds", "/v1/runs/1/rounds/1", "/v1/runs/1/explanations", "/v1/runs/1/explanations/1"),
]


def time_commands(rehearsal: bool) -> dict:
    sizes = [{name: factor * count for name, count in SMALL.items()} for factor in (1, 10)]
    runs = [size | {"seconds": time_one_size(**size)} for size in (sizes[:1] if rehearsal else sizes)]
    timed = {name.split()[0] for name in runs[0]["seconds"]}
    return {"runs": runs, "not_timed": sorted(MODULES.keys() - timed)}


def time_one_size(rows: int, rounds: int, explained: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder, Consortium(Path(folder), SITES) as group:
        for _ in range(REPEATS):
            group.run("admin", "--help")
        link = set_up(group, rows, rounds)
        for site in SITES:
            group.start(site, "node")
        group.wait_until(lambda: link.read().run().phase is Phase.ENDED, "node (start to the run's end)")
        use_the_model(group, explained)
        report(group)
        wind_up(group)
        return {name: median(seconds) for name, seconds in group.seconds.items()}


def set_up(group: Consortium, rows: int, rounds: int) -> Link:
    port = free_port()
    group.start("admin", "devnet", "--port", port)
    group.wait_until(lambda: is_listening(port), "devnet (start)")
    link = group.found({"rpc": {"url": f"http://127.0.0.1:{port}"}}, rows)
    group.propose(rows, training={"rounds": rounds, "epochs": 1}, rewards={"pool": 1})
    group.run("north", "check")
    group.run("admin", "run set", "deadline=900")
    group.run("admin", "run pause")
    group.run("admin", "run resume")
    return link


def use_the_model(group: Consortium, explained: int) -> None:
    write_table(group.folder / "north/few.csv", explained, seed=len(SITES))
    group.run("north", "export", "--out", "model")
    group.run("north", "predict", "model", "rows.csv", "--json")
    group.run("north", "explain", "model", "few.csv", "--background", "rows.csv", "--json")
    group.run("north", "explain --federated", "model", "few.csv", "--yes", "--json")
    group.run("north", "audit")


def report(group: Consortium) -> None:
    for _ in range(REPEATS):
        group.run("north", "status")
    group.run("north", "member list")
    port = free_port()
    group.start("admin", "serve", "--port", port)
    group.wait_until(lambda: is_listening(port), "serve (start)")
    for route in ROUTES * REPEATS:
        start, connection = time.monotonic(), HTTPConnection("127.0.0.1", port)
        connection.request("GET", route)
        response = connection.getresponse()
        if response.read() and response.status != 200:
            raise RuntimeError(f"{route} answered {response.status}.")
        group.seconds[f"GET {route}"].append(time.monotonic() - start)


def wind_up(group: Consortium) -> None:
    group.run("north", "claim")
    group.run("admin", "run start", "--from", 1, name="run start --from")
    group.run("admin", "run stop")
    group.run("admin", "member remove", "south")
    group.run("east", "leave")
    group.run("admin", "admin offer", "north")
    group.run("north", "admin accept")
    group.run("admin", "simulate", "run.toml", "../north/rows.csv", "--trainers", len(SITES), "--rounds", 3)
