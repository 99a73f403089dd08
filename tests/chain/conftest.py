import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from chain.echo import Echo

from fedseal.node.chain import nonces, patience, sender


@pytest.fixture
def echo(devnet):
    chain = Echo(devnet.url)
    yield chain
    chain.rpc.close()


@pytest.fixture
def background():
    """Runs a call in a thread and gives its future. Closing its RPC is what ends a call that hangs."""
    pool = ThreadPoolExecutor(8)
    yield pool.submit
    pool.shutdown(wait=False)


@pytest.fixture
def closed_port():
    """Ours, so that nobody else takes it, and not listening."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def hurry(monkeypatch):
    """Shortens the waits that a test would otherwise sit through."""
    monkeypatch.setattr(patience, "GIVE_UP_SECONDS", 0.2)
    monkeypatch.setattr(patience, "QUIET_SECONDS", 0.05)
    monkeypatch.setattr(sender, "SHORTEST_TEND", 0.03)
    monkeypatch.setattr(sender, "SETTLE_SECONDS", 0.5)
    monkeypatch.setattr(nonces, "SETTLE_SECONDS", 0.5)
