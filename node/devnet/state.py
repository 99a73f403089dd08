"""Keeps a devnet's chain in a folder.

Anvil overwrites its dump in place, so a kill or a full disk leaves half of one. Here it loads from one file
and dumps to another, and only a whole dump ever replaces the file that it loads.
"""

import fcntl
import os
import threading
from collections.abc import Generator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import StateError

DUMP_SECONDS = 30
POLL_SECONDS = 0.5
GOOD, DUMP, TAKEN = "chain.json", "dump.json", "taken.json"
# Each start makes a new genesis block and dumps it. At height 0 it would displace the real one at random.
UNREACHED_BLOCK = 4_000_000_000


def state_arguments(folder: Path) -> list[str]:
    arguments = ["--dump-state", str(folder / DUMP), "--state-interval", str(DUMP_SECONDS)]
    if (folder / GOOD).exists():
        arguments += ["--load-state", str(folder / GOOD), "--number", str(UNREACHED_BLOCK)]
    return arguments


@contextmanager
def keeping_state(folder: Path) -> Generator[int]:
    """Locks the folder and adopts each whole dump. Yields the lock, for Anvil to hold until it has exited."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        raise StateError(
            f"Can't keep the chain in {folder}: {error.strerror}. Name another folder."
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise StateError(f"Another devnet is using {folder}. Stop it, or name another folder.") from None
        adopt_dump(folder)
        stopped = threading.Event()
        keeper = threading.Thread(target=adopt_until, args=(folder, stopped), daemon=True)
        keeper.start()
        try:
            yield lock.fileno()
        finally:
            stopped.set()
            keeper.join()
            adopt_dump(folder)
            fcntl.flock(lock, fcntl.LOCK_UN)  # forked children share the lock, and may still be running


def adopt_until(folder: Path, stopped: threading.Event) -> None:
    while not stopped.wait(POLL_SECONDS):
        adopt_dump(folder)


def adopt_dump(folder: Path) -> None:
    # Once renamed, a dump may still grow, but Anvil can no longer truncate it to begin the next.
    with suppress(FileNotFoundError):
        (folder / DUMP).replace(folder / TAKEN)
    with suppress(FileNotFoundError), (folder / TAKEN).open("rb") as taken:
        opened = closed = 0
        while chunk := taken.read(1 << 20):
            opened += chunk.count(b"{")
            closed += chunk.count(b"}")
        # Its strings are hex and keywords, so braces balance only at the end. Parsing takes gigabytes.
        if opened == closed > 0:
            os.fsync(taken.fileno())
            (folder / TAKEN).replace(folder / GOOD)
