import os
import socket
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from fedseal.node.devnet.accounts import DEV_KEYS
from fedseal.node.devnet.anvil import Devnet, tie_to_this_process

# Set before any test imports torch or numpy, and inherited by the processes that tests start.
for library in ("OMP", "MKL", "OPENBLAS", "NUMBA"):
    os.environ[f"{library}_NUM_THREADS"] = "1"
os.environ["PATH"] = f"{Path(__file__).parents[1] / '.tools' / 'bin'}{os.pathsep}{os.environ['PATH']}"


@pytest.fixture
def devnet():
    with Devnet() as chain:
        yield chain


@pytest.fixture
def ganache(tmp_path_factory):
    """A second implementation of the chain, with the same funded accounts."""
    with socket.create_server(("127.0.0.1", 0)) as probe:  # Ganache refuses port 0
        port = probe.getsockname()[1]
    command = ["ganache", "--server.host=127.0.0.1", f"--server.port={port}", "--logging.quiet"]
    command += ["--chain.chainId=1337", "--miner.blockGasLimit=30000000"]
    command += ["--chain.asyncRequestProcessing=false"]  # or concurrent senders wedge its pool for good
    command += [f"--wallet.accounts=0x{key.hex()},{10_000 * 10**18:#x}" for key in DEV_KEYS]
    folder = tmp_path_factory.mktemp("ganache")
    log = folder / "output.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=os.environ | {"TMPDIR": str(folder)},
            preexec_fn=tie_to_this_process(),
        ) as process,
    ):
        try:
            deadline = time.monotonic() + 120
            while "RPC Listening on" not in log.read_text():
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            yield SimpleNamespace(url=f"http://127.0.0.1:{port}")
        finally:
            process.kill()
