"""Starting a peer's own programs. The meter that started this process ends them."""

import contextlib
import socket
import subprocess
import time
from pathlib import Path

started: dict[str, subprocess.Popen] = {}


def spawn(name: str, *command: object) -> None:
    with Path(f"{name}.log").open("w") as log:
        started[name] = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )


def wait_until(condition, pause: float = 0.05) -> None:
    while not condition():
        if failed := [name for name, process in started.items() if process.poll()]:
            raise SystemExit(f"See {failed[0]}.log: its process failed.")
        time.sleep(pause)


def is_listening(port: int) -> bool:
    with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
