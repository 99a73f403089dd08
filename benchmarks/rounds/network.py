"""Counts the blocks of a round, with each site in a network namespace of its own behind a slow link.

It needs root, and Debian's iproute2, socat, vde-switch and vde-wirefilter. The chain and the bucket are in a
namespace too, so no address here is on the machine's own network.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

from fedseal.contracts.types import Phase
from fedseal.node.devnet.anvil import Devnet
from fedseal.node.ledger.state import Run
from tests.support.seaweed import Seaweed

from .consortium import Consortium
from .machine import end

SITES, ROWS = ["north", "south", "east", "west"], 200
DELAY_MILLISECONDS, BLOCK_SECONDS = 50, 2
SUBNET = "10.77.0"
HUB = f"{SUBNET}.1"
CLONE_NEWNET = 0x40000000
# The second connection, since the first also waits for ARP.
ROUND_TRIP = """
import socket, sys, time
for _ in range(2):
    start = time.monotonic()
    socket.create_connection((sys.argv[1], int(sys.argv[2])), timeout=30).close()
print(time.monotonic() - start)
"""


def across_a_network(rehearsal: bool) -> dict:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="benchmark-")))
        enter_hub(stack)
        insides = [attach_site(stack, folder, number) for number in range(len(SITES))]
        chain, s3 = stack.enter_context(Devnet(host=HUB)), stack.enter_context(Seaweed())
        port = urlsplit(s3.url).port
        relay = (f"TCP-LISTEN:{port},bind={HUB},fork,nodelay", f"TCP:127.0.0.1:{port},nodelay")
        keep_running(stack, "socat", *relay)

        consortium = stack.enter_context(Consortium(folder, SITES, s3.environment | {"NO_PROXY": HUB}))
        bucket = s3.config.model_dump() | {"endpoint_url": f"http://{HUB}:{port}"}
        link = consortium.found({"rpc": {"url": chain.url}, "confirmations": 0, "s3": bucket}, ROWS)
        consortium.propose(ROWS, training={"rounds": 2 if rehearsal else 4})
        probe = [*insides[0], sys.executable, "-c", ROUND_TRIP, HUB, str(port)]
        round_trip = float(subprocess.check_output(probe))

        # Only now, so that setting up doesn't wait for blocks.
        link.rpc.request("evm_setIntervalMining", BLOCK_SECONDS)
        for site, inside in zip(SITES, insides, strict=True):
            consortium.start(site, "node", inside=inside)
        consortium.wait_until(lambda: link.read().run().phase is Phase.ENDED, "the run's end")
        return {
            "sites": len(SITES),
            "delay_milliseconds": DELAY_MILLISECONDS,
            "round_trip_seconds": round_trip,
            "block_seconds": BLOCK_SECONDS,
            "confirmations": link.invite.confirmations,
            "rounds": count_blocks(link.ledger.run()),
        }


def count_blocks(run: Run) -> list[dict]:
    """Each round starts in the block that ends the one before. Scores follow a round, and don't count."""
    rounds = list(run.rounds.values())
    if any(each.model is None or len(each.summed) < len(SITES) for each in rounds):
        raise RuntimeError("A round left updates out.")
    steps = [[mark for mark in each.marks if mark.phase is not Phase.ENDED] for each in rounds]
    return [
        {
            "blocks": marks[-1].block - before[-1].block,
            "seconds": each.ended_at - each.started_at,
            "steps": list(dict.fromkeys((mark.block - before[-1].block, mark.event) for mark in marks)),
        }
        for each, (before, marks) in zip(rounds[1:], pairwise(steps), strict=True)
    ]


def enter_hub(stack: ExitStack) -> None:
    """Moves this thread, and so all that it starts, into a new namespace with a bridge."""
    home = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    stack.callback(os.close, home)
    with Path("/run/netns", add_namespace(stack, "hub")).open() as hub:
        enter(hub.fileno())
    stack.callback(enter, home)
    ip("link add bridge0 type bridge", f"address add {HUB}/24 dev bridge0", "link set bridge0 up")


def attach_site(stack: ExitStack, folder: Path, number: int) -> list[str]:
    """A namespace that reaches the bridge through wirefilter. Returns what runs a command in it."""
    namespace, near, far = add_namespace(stack, f"site{number}"), f"near{number}", f"far{number}"
    switch = folder / f"switch{number}"
    keep_running(stack, "vde_switch", "--hub", "--tap", near, "--sock", str(switch))
    await_device(near, switch / "ctl")
    keep_running(stack, "wirefilter", "-v", f"{switch}:tap://{far}", "-d", str(DELAY_MILLISECONDS))
    await_device(far, switch / "ctl")
    ip(f"link set {near} master bridge0 up", f"link set {far} netns {namespace}")
    ip(f"-n {namespace} address add {SUBNET}.{number + 2}/24 dev {far}", f"-n {namespace} link set {far} up")
    return ["ip", "netns", "exec", namespace]


def add_namespace(stack: ExitStack, role: str) -> str:
    name = f"fedseal-{os.getpid()}-{role}"
    ip(f"netns add {name}")
    stack.callback(ip, f"netns delete {name}")
    ip(f"-n {name} link set lo up")
    return name


def enter(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "Can't enter the network namespace. Run this part as root.")


def await_device(name: str, control_socket: Path) -> None:
    for _ in range(600):
        if control_socket.exists() and f"{name}:" in Path("/proc/thread-self/net/dev").read_text():
            return
        time.sleep(0.05)
    raise TimeoutError(f"The tap device {name} did not appear.")


def keep_running(stack: ExitStack, *command: str) -> None:
    """The vde programs end when their input does, so each gets a pipe."""
    stack.callback(end, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL))


def ip(*commands: str) -> None:
    for command in commands:
        subprocess.run(["ip", *command.split()], check=True)
