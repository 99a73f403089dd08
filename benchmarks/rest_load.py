"""How `serve` and `status` hold up, as JSON in benchmarks/results/rest_load.json.

    python benchmarks/rest_load.py

The long run's events are GENERATED: they are folded into an index, which then follows a real, idle devnet.
The run under event streams is real: the demo's CNN on four sites, with the streams open in every other round.
"""

import asyncio
import json
import os
import platform
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import psutil

from fedseal.contracts import events
from fedseal.contracts.abi import Log
from fedseal.contracts.types import (
    NORM_ONE,
    Finding,
    Outcome,
    Phase,
    Role,
    Roster,
    Scores,
    Settings,
    Terms,
    Verdict,
)
from fedseal.node.admin.deploy import deploy_federation
from fedseal.node.chain.endpoint import Endpoint
from fedseal.node.config.federation import FederationConfig, Invite
from fedseal.node.config.toml import write_toml
from fedseal.node.devnet.anvil import Devnet
from fedseal.node.rest import snapshot
from fedseal.node.rest.index import Index, fold
from fedseal.node.site.keystore import Identity

ROUNDS, TRAINERS, VALIDATORS = 1000, 32, 3
CONNECTIONS, BURSTS, BURST_SECONDS = 16, 3, 1.5
STREAMS, REAL_ROUNDS = 100, 12
FEDSEAL = Path(sys.executable).with_name("fedseal")
RESULTS = Path(__file__).with_name("results") / "rest_load.json"
EMPTY_ROUTE = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.get("/v1/status")
async def empty(): return {}
uvicorn.run(app, port=int(sys.argv[1]), log_level="error", access_log=False, proxy_headers=False, server_header=False)
"""


def generated_run(started: int) -> Iterator[events.Event]:
    """Every trainer takes part in every round, and the last round is still training."""
    noise, everyone = random.Random(0), 2**TRAINERS - 1
    accounts = ["0x" + noise.randbytes(20).hex() for _ in range(TRAINERS)]
    for position, account in enumerate(accounts):
        yield events.MemberAdded(account, f"generated-{position + 1}", noise.randbytes(32))
    numbers = dict.fromkeys(Terms._fields, 3) | {
        "required_trainers": 0,
        "threshold": 2,
        "sample_size": TRAINERS,
    }
    flags = dict.fromkeys(("directed", "masked_explanations", "weighted_explanations"), True)
    terms = Terms(**numbers | flags | {"manifest": noise.randbytes(32), "initial_model": noise.randbytes(32)})
    yield events.RunProposed(
        1, noise.randbytes(32), terms, Roster(accounts, [1000] * TRAINERS, accounts[:VALIDATORS], []), 0
    )
    yield events.SettingsChanged(1, Settings(ROUNDS, 1, 10**10, 600, 20))
    yield events.AttendanceChanged(1, everyone, 2**VALIDATORS - 1)
    for number in range(1, ROUNDS + 1):
        now, model = started - 60 * (ROUNDS - number), noise.randbytes(32)
        yield events.RoundStarted(1, number, now, now + 600, everyone, 3 * NORM_ONE, 10**10, 1)
        yield from (events.UpdateSubmitted(1, number, each, noise.randbytes(32)) for each in range(TRAINERS))
        if number == ROUNDS:
            return
        yield events.TrainingClosed(1, number, now + 50, noise.randbytes(32), noise.randbytes(32))
        yield from (
            events.CheckPosted(1, number, each, [bytes(520)] * TRAINERS, 0) for each in range(VALIDATORS)
        )
        yield events.JudgmentAdvanced(1, number, 0)
        for trainer, account in enumerate(accounts):
            finding = Finding(Verdict.ACCEPTED, False, noise.randrange(10**6), noise.randrange(2 * NORM_ONE))
            yield events.UpdateJudged(1, number, trainer, finding, noise.randrange(10**6))
            yield events.Earned(1, number, account, Role.TRAINER, 1000, 10**15)
        yield events.OpeningStarted(1, number, now + 55, everyone)
        yield from (events.KeySharePosted(1, number, each, noise.randbytes(32)) for each in range(VALIDATORS))
        yield from (events.VoteCast(1, number, each, model) for each in range(2))
        yield events.RoundEnded(1, number, now + 60, Outcome.UPDATED, model)
        for trainer in range(TRAINERS):
            scores = Scores(100, noise.randrange(10**6), noise.randrange(10**6), -1, -1)
            yield events.ScoresReported(1, number, trainer, scores)


def write_generated_index(invite: Invite, folder: Path) -> dict[str, int]:
    index, news, transaction = Index(invite, Endpoint(url=invite.rpc), folder), [], 0
    index.refresh()
    for event in generated_run(index.now()):
        transaction += not isinstance(event, events.UpdateJudged | events.Earned | events.OpeningStarted)
        news.append((event, Log("", (), b"", transaction, transaction.to_bytes(32), 0)))
    fold(index.state, news)
    for receipts in index.state.receipts[1].values():
        receipts.gas = dict.fromkeys((Phase.TRAIN, Phase.CHECK, Phase.OPEN), 10**7)
    snapshot.save(snapshot.path_of(invite, folder), invite, index.state)
    return {"events": len(news), "index_bytes": snapshot.path_of(invite, folder).stat().st_size}


@contextmanager
def server(*command: str | Path) -> Iterator[tuple[int, psutil.Process]]:
    """Appends a free port to the command, and yields once /v1/status answers on it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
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


def measure_long_run(folder: Path) -> dict[str, object]:
    with ExitStack() as stack:
        invite = deploy_federation(
            FederationConfig(rpc=Endpoint(url=stack.enter_context(Devnet()).url)), Identity()
        )
        size, options = write_generated_index(invite, folder), place_options(invite, folder)

        started, spent = time.monotonic(), os.times()
        shown = subprocess.run([FEDSEAL, "status", *options], capture_output=True, text=True, check=True)
        status = {
            "seconds": time.monotonic() - started,
            "cpu_seconds": sum(os.times()[2:4]) - sum(spent[2:4]),
        }
        assert f"round {ROUNDS} of {ROUNDS}" in shown.stdout

        started = time.monotonic()
        servers = {"fedseal": stack.enter_context(server(FEDSEAL, "serve", *options, "--port"))}
        restart = {"seconds": time.monotonic() - started, "cpu_seconds": cpu_seconds(servers["fedseal"][1])}
        assert json.load(urlopen(f"http://127.0.0.1:{servers['fedseal'][0]}/v1/status"))["round"] == ROUNDS
        servers["empty_route"] = stack.enter_context(server(sys.executable, "-c", EMPTY_ROUTE))

        counts, cpu = dict.fromkeys(servers, 0), dict.fromkeys(servers, 0.0)
        for name, (port, process) in list(servers.items()) * BURSTS:
            before = cpu_seconds(process)
            counts[name] += asyncio.run(burst(port))
            cpu[name] += cpu_seconds(process) - before
    return {
        "rounds": ROUNDS,
        "trainers": TRAINERS,
        **size,
        "status_command": status,
        "restart": restart,
        "requests_per_second": {name: count / (BURSTS * BURST_SECONDS) for name, count in counts.items()},
        "requests_per_cpu_second": {name: count / cpu[name] for name, count in counts.items()},
        "share_of_empty_route": counts["fedseal"] / counts["empty_route"],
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


def measure_streams(folder: Path) -> dict[str, object]:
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
        for kind in list(seconds) * (REAL_ROUNDS // 2):
            before, started = cpu_seconds(process), time.monotonic()
            with open_streams(port) if kind == "with_streams" else ExitStack():
                next(rounds)
                seconds[kind].append(time.monotonic() - started)
            cpu[kind].append(cpu_seconds(process) - before)
    return {
        "streams": STREAMS,
        "round_seconds": seconds,
        "median_round_seconds": {kind: statistics.median(each) for kind, each in seconds.items()},
        "server_cpu_seconds_per_round": {kind: statistics.mean(each) for kind, each in cpu.items()},
    }


def main() -> None:
    machine = {
        "cores": os.cpu_count(),
        "architecture": platform.machine(),
        "load_at_start": os.getloadavg()[0],
    }
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        results = {
            "machine": machine,
            "generated_events": measure_long_run(Path(first)),
            "real_run": measure_streams(Path(second)),
        }
    text = json.dumps(
        json.loads(json.dumps(results), parse_float=lambda digits: round(float(digits), 3)), indent=2
    )
    RESULTS.write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
