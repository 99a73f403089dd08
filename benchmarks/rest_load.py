"""How `serve` and `status` hold up, as JSON in benchmarks/results/rest_load.json.

    python -m benchmarks.rest_load [--rounds 1000] [--real-rounds 24]

The long run's events are GENERATED: they are folded into an index, which then follows a real, idle devnet.
The run under event streams is real: the demo's CNN on four sites, with the streams open in every other round.
"""

import argparse
import asyncio
import json
import os
import platform
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from urllib.request import urlopen

import psutil

from fedseal.node.admin.deploy import deploy_federation
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.config.federation import FederationConfig, Invite
from fedseal.node.config.toml import write_toml
from fedseal.node.devnet.anvil import Devnet
from fedseal.node.site.keystore import Identity

from .generated_index import TRAINERS, write_generated_index
from .peers.launching import free_port

CONNECTIONS, BURSTS, BURST_SECONDS = 16, 3, 1.5
STREAMS, ROUNDS_IN_A_ROW = 100, 4
ROUTE_SECONDS, FEWEST_REQUESTS = 0.3, 3
FEDSEAL = Path(sys.executable).with_name("fedseal")
RESULTS = Path(__file__).with_name("results") / "rest_load.json"
EMPTY_ROUTE = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.get("/v1/status")
async def empty(): return {}
uvicorn.run(app, port=int(sys.argv[1]), log_level="error", access_log=False,
            proxy_headers=False, server_header=False)
"""


@contextmanager
def server(*command: str | Path) -> Iterator[tuple[int, psutil.Process]]:
    """Appends a free port to the command, and yields once /v1/status answers on it."""
    port = free_port()
    with psutil.Popen([*command, str(port)]) as process:
        try:
            while not answers(port):
                assert process.poll() is None, "The server ended."
                time.sleep(0.02)
            yield port, process
        finally:
            process.terminate()


def answers(port: int) -> bool:
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/v1/status"):
        return True
    return False


def place_options(invite: Invite, folder: Path) -> list[str | Path]:
    write_toml(folder / "invite.toml", invite.model_dump(exclude_none=True), "A benchmark's federation.")
    return ["--invite", folder / "invite.toml", "--index", folder]


async def burst(port: int) -> int:
    """The answers that keep-alive connections get in one burst."""
    until = time.monotonic() + BURST_SECONDS

    async def connection() -> int:
        (reader, writer), count = await asyncio.open_connection("127.0.0.1", port), 0
        while time.monotonic() < until:
            writer.write(b"GET /v1/status HTTP/1.1\r\nHost: localhost\r\n\r\n")
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
            count += 1
        writer.close()
        return count

    return sum(await asyncio.gather(*(connection() for _ in range(CONNECTIONS))))


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def time_routes(port: int, process: psutil.Process) -> dict[str, dict[str, float]]:
    """Every route but the stream. A page has 100 items, as the dashboard's do."""
    connection, timings = HTTPConnection("127.0.0.1", port), {}

    def get(path: str) -> bytes:
        connection.request("GET", path)
        response = connection.getresponse()
        assert response.status == 200, path
        return response.read()

    for route in sorted(json.loads(get("/openapi.json"))["paths"].keys() - {"/v1/events"}):
        path = route.format(run="current", round="current", id="current") + "?order=newest&limit=100"
        size, seconds, before = len(get(path)), [], cpu_seconds(process)
        while sum(seconds) < ROUTE_SECONDS or len(seconds) < FEWEST_REQUESTS:
            started = time.perf_counter()
            get(path)
            seconds.append(time.perf_counter() - started)
        timings[route] = {
            "median_ms": 1000 * statistics.median(seconds),
            "cpu_ms": 1000 * (cpu_seconds(process) - before) / len(seconds),
            "bytes": size,
        }
    return timings


def time_status_command(options: list[str | Path], rounds: int) -> dict[str, float]:
    started, before = time.monotonic(), os.times()
    shown = subprocess.run([FEDSEAL, "status", *options], capture_output=True, text=True, check=True)
    assert f"round {rounds} of {rounds}" in shown.stdout
    return {"seconds": time.monotonic() - started, "cpu_seconds": sum(os.times()[2:4]) - sum(before[2:4])}


def race_empty_route(ours: tuple[int, psutil.Process]) -> dict[str, object]:
    with server(sys.executable, "-c", EMPTY_ROUTE) as theirs:
        servers = {"fedseal": ours, "empty_route": theirs}
        counts, cpu = dict.fromkeys(servers, 0), dict.fromkeys(servers, 0.0)
        for name, (port, process) in list(servers.items()) * BURSTS:
            before = cpu_seconds(process)
            counts[name] += asyncio.run(burst(port))
            cpu[name] += cpu_seconds(process) - before
    return {
        "requests_per_second": {name: count / (BURSTS * BURST_SECONDS) for name, count in counts.items()},
        "requests_per_cpu_second": {name: count / cpu[name] for name, count in counts.items()},
        "share_of_empty_route": counts["fedseal"] / counts["empty_route"],
    }


def measure_generated(rounds: int) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as folder, Devnet() as chain:
        invite = deploy_federation(FederationConfig(rpc=Endpoint(url=chain.url)), Identity())
        size, options = (
            write_generated_index(invite, Path(folder), rounds),
            place_options(invite, Path(folder)),
        )
        status, started = time_status_command(options, rounds), time.monotonic()
        with server(FEDSEAL, "serve", *options, "--port") as (port, process):
            restart = {"seconds": time.monotonic() - started, "cpu_seconds": cpu_seconds(process)}
            assert json.load(urlopen(f"http://127.0.0.1:{port}/v1/status"))["round"] == rounds
            return {
                "rounds": rounds,
                "trainers": TRAINERS,
                **size,
                "status_command": status,
                "restart": restart,
                "resident_bytes": process.memory_info().rss,
                "routes": time_routes(port, process),
                **race_empty_route((port, process)),
            }


@contextmanager
def open_streams(port: int) -> Iterator[None]:
    """Each is read to its end, and must have carried events."""
    sockets = [socket.create_connection(("127.0.0.1", port)) for _ in range(STREAMS)]
    heard = set()

    def drain(stream: socket.socket) -> None:
        stream.sendall(b"GET /v1/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with stream, suppress(ConnectionError):
            while data := stream.recv(1 << 16):
                if b"data: " in data:
                    heard.add(stream)

    for stream in sockets:
        threading.Thread(target=drain, args=(stream,), daemon=True).start()
    yield
    assert len(heard) == STREAMS, f"Only {len(heard)} streams carried events."
    for stream in sockets:
        stream.shutdown(socket.SHUT_RDWR)


def measure_streams(folder: Path, count: int) -> dict[str, object]:
    import torch

    from fedseal.node.simulation.demo import TRAINING_FILE, demo_config
    from fedseal.node.simulation.federation import launch
    from fedseal.node.simulation.plan import make_plan
    from fedseal.node.simulation.watch import ended_rounds

    torch.set_num_threads(1)
    seconds: dict[str, list[float]] = {"with_streams": [], "without": []}
    cpu: dict[str, list[float]] = {"with_streams": [], "without": []}
    with (
        launch(make_plan(demo_config(), [TRAINING_FILE], rounds=1000, seed=0)) as simulation,
        server(FEDSEAL, "serve", *place_options(simulation.link.invite, folder), "--port") as (port, process),
    ):
        rounds = ended_rounds(simulation)
        # Rounds that ended while the server started were not timed, and the first is slow with warming up.
        warm = len(simulation.link.read().run().rounds)
        next(ended for ended, _ in rounds if ended.number >= warm)
        for kind in list(seconds) * (count // 2 // ROUNDS_IN_A_ROW):
            with open_streams(port) if kind == "with_streams" else ExitStack():
                next(rounds)  # in this one the streams were opened or closed
                before = cpu_seconds(process)
                seconds[kind] += [took for _, took in islice(rounds, ROUNDS_IN_A_ROW)]
                cpu[kind].append((cpu_seconds(process) - before) / ROUNDS_IN_A_ROW)
    return {
        "streams": STREAMS,
        "round_seconds": seconds,
        "median_round_seconds": {kind: statistics.median(each) for kind, each in seconds.items()},
        "server_cpu_seconds_per_round": {kind: statistics.mean(each) for kind, each in cpu.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=1000, help="Generated. A tenth of it is measured too.")
    parser.add_argument("--real-rounds", type=int, default=48, help="Half of them have streams open.")
    parser.add_argument("--out", type=Path, default=RESULTS)
    options = parser.parse_args()
    machine = {
        "cores": os.cpu_count(),
        "architecture": platform.machine(),
        "load_at_start": os.getloadavg()[0],
    }
    generated = [measure_generated(rounds) for rounds in (options.rounds // 10, options.rounds)]
    with tempfile.TemporaryDirectory() as folder:
        real = measure_streams(Path(folder), options.real_rounds)
    results = {"machine": machine, "generated_events": generated, "real_run": real}
    text = json.dumps(
        json.loads(json.dumps(results), parse_float=lambda digits: round(float(digits), 3)), indent=2
    )
    options.out.write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
