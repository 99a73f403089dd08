"""Runs the application on a background thread."""

import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import uvicorn

from ..chain.endpoint import Endpoint, is_loopback
from ..config.federation import Invite
from ..errors import NodeError
from .app import create_app
from .guard import Guard
from .index import Index
from .keeper import Keeper
from .listening import listen
from .stream import Streams

if TYPE_CHECKING:
    from ..site.keystore import Identity

ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Server:
    origin: str
    token: str | None = field(repr=False)
    keeper: Keeper
    thread: threading.Thread

    @property
    def url(self) -> str:
        """The dashboard. A browser keeps a fragment to itself, so the token reaches no log."""
        return f"{self.origin}/#token={quote(self.token, safe='')}" if self.token else f"{self.origin}/"


@contextmanager
def serving(
    invite: Invite,
    endpoint: Endpoint,
    host: str,
    port: int,
    identity: "Identity | None" = None,
    *,
    token: str | None = None,
    index_folder: Path | None = None,
) -> Iterator[Server]:
    """Yields once it answers. Port 0 takes a free one. With an `identity` there is always a token."""
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port))
        address, port = listener.getsockname()[:2]
        index = Index(invite, endpoint, index_folder)
        index.refresh()
        keeper, streams, reveal = Keeper(index), Streams(index), None
        if identity is not None:
            from .reveal import Revealer

            reveal, token = Revealer(index, identity).reveal, token or secrets.token_urlsafe(24)
        keeper.listeners.append(streams.wake)
        keeper.start()
        stack.callback(keeper.stop)

        app = Guard(create_app(keeper, streams, reveal), is_loopback(address), token)
        server = _uvicorn(app)
        thread = threading.Thread(target=server.run, args=([listener],), name="rest", daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        stack.callback(streams.close)
        while not server.started:
            thread.join(0.01)
            if not thread.is_alive():
                raise NodeError("The HTTP server did not start. Its message is above.")
        yield Server(_origin(address, port), token, keeper, thread)


def _uvicorn(app: Guard) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)


def _origin(address: str, port: int) -> str:
    shown = ANY_ADDRESS.get(address, address)
    return f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"
