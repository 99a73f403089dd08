"""Runs Anvil as a child process that does not outlive its parent."""

import ctypes
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import IO, Self

from ..errors import ChainError, ConfigError, NodeError, StateError
from ..interrupts import interrupts_deferred
from .binary import anvil_path
from .state import GOOD, keeping_state, state_arguments

# How deep a reorg or a read at an older block can go, never past a restart. Logs and calldata stay.
HISTORY_BLOCKS = 64
PATIENCE_SECONDS = 120  # to load or dump a chain of gigabytes
PR_SET_PDEATHSIG = 1


class Devnet:
    """A context manager around a chain. Port 0 takes any free port, and `state` is a folder to keep it in.

    Without `block_time`, each transaction is mined at once. On Linux it ends with the entering thread.
    """

    url: str
    pid: int

    def __init__(
        self,
        port: int = 0,
        host: str = "127.0.0.1",
        state: Path | None = None,
        block_time: float | None = None,
    ) -> None:
        self.port = port
        self.host = host
        self.state = state
        self.block_time = block_time

    def __enter__(self) -> Self:
        address = resolve(self.host)
        with ExitStack() as stack:
            locks = [stack.enter_context(keeping_state(self.state))] if self.state else []
            output = stack.enter_context(tempfile.TemporaryFile("a+b"))
            command = self._command(address)
            with interrupts_deferred():
                self._process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=locks,
                    preexec_fn=tie_to_this_process(),
                )
                stack.callback(self._stop)
            port = self._await_port(output)
            address = "127.0.0.1" if address == "0.0.0.0" else address
            # Its line per request would grow without bound, and `--quiet` would hide the port too.
            instruct(address, port, "anvil_setLoggingEnabled", False)
            if self.state:
                stack.callback(stop_mining, address, port)
            self.url, self.pid = f"http://{address}:{port}", self._process.pid
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def wait(self) -> int:
        """Blocks until Anvil ends, and returns its exit code."""
        return self._process.wait()

    def _command(self, address: str) -> list[str]:
        command = [str(anvil_path()), "--host", address, "--port", str(self.port), "--color", "never"]
        command += ["--no-cors", "--enable-tx-gas-limit", "--prune-history", str(HISTORY_BLOCKS)]
        if self.block_time:
            command += ["--block-time", str(self.block_time)]
        if self.state:
            command += state_arguments(self.state)
        return command

    def _await_port(self, output: IO[bytes]) -> int:
        """Anvil binds the port and names it, so that two devnets can't pick the same free one."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            ended = self._process.poll() is not None
            output.seek(0)
            text = output.read().decode(errors="replace")
            if ended:
                raise self._explain(text)
            if listening := re.search(r"Listening on \S+:(\d+)\n", text):
                return int(listening[1])
            time.sleep(0.005)
        raise ChainError(f"Anvil did not start in {PATIENCE_SECONDS} s. Check this machine's free memory.")

    def _explain(self, output: str) -> NodeError:
        if "Address already in use" in output:
            return ConfigError(
                f"Port {self.port} is in use. Stop what listens on it, or choose another port."
            )
        if "assign requested address" in output:
            return ConfigError(f"{self.host} is not an address of this machine. Use 127.0.0.1.")
        if self.state and "--load-state" in output:
            return StateError(
                f"{self.state / GOOD} is damaged. Restore it, or delete it to start a new chain."
            )
        reason = output.strip().partition("\n")[0]
        return ChainError(f"Anvil failed to start: {reason}. Check that {anvil_path()} is 1.7 or newer.")

    def _stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(PATIENCE_SECONDS if self.state else 5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def resolve(host: str) -> str:
    try:
        return socket.gethostbyname(host or "127.0.0.1")
    except (OSError, UnicodeError):
        raise ConfigError(f"{host!r} is not an IPv4 address or a known host. Use 127.0.0.1.") from None


def tie_to_this_process() -> Callable[[], None] | None:
    """What a child runs before exec, to get SIGTERM when this process dies in any way. Linux only."""
    if sys.platform != "linux":
        return None
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def tie() -> None:
        os.setsid()  # Ctrl-C then reaches the parent alone, which stops its nodes before their chain
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))
        if os.getppid() != parent:
            os._exit(1)

    return tie


def stop_mining(address: str, port: int) -> None:
    """Anvil goes on mining while it writes its last dump, so nodes would act on blocks that get lost."""
    with suppress(OSError, HTTPException):  # it may have died
        instruct(address, port, "evm_setIntervalMining", 0)
        instruct(address, port, "evm_mine")  # which waits for a block that is under way


def instruct(address: str, port: int, method: str, *params: object) -> None:
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    with closing(HTTPConnection(address, port, timeout=PATIENCE_SECONDS)) as connection:
        connection.request("POST", "/", json.dumps(request), {"Content-Type": "application/json"})
        connection.getresponse().read()
