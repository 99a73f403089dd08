"""Wakes a poller as soon as a contract logs something. It carries no data, so a lost ring costs only time."""

import json
import logging
import threading
from collections.abc import Sequence
from contextlib import suppress

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from .endpoint import Endpoint, without_credentials
from .rpc import encode_topics

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 30.0
HANDSHAKE_SECONDS = 5

# The library's own log quotes the URL and the token.
SILENT = logging.Logger("doorbell", logging.CRITICAL + 1)


class Doorbell:
    """Sets `wake` for each log of `addresses` whose first topic is one of `topics` (None: any log)."""

    def __init__(
        self,
        endpoint: Endpoint,
        addresses: Sequence[str],
        topics: Sequence[bytes] | None,
        wake: threading.Event,
    ) -> None:
        self.connected = False
        self._url = endpoint.websocket_url or "ws" + without_credentials(endpoint.url)[len("http") :]
        self._headers = endpoint.headers()
        self._tls = endpoint.tls_context() if self._url.lower().startswith("wss") else None
        self._proxy = endpoint.proxy_url()
        self._query = {"address": list(addresses), "topics": encode_topics([topics] if topics else None)}
        self._wake = wake
        self._closed = threading.Event()
        self._socket: ClientConnection | None = None
        threading.Thread(target=self._stay_connected, name="doorbell", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if self._socket is not None:
            self._socket.close()
        self.connected = False

    def _stay_connected(self) -> None:
        pause = FIRST_PAUSE
        while True:
            with suppress(OSError, EOFError, ValueError, WebSocketException):
                self._listen()
            if self.connected:
                self.connected, pause = False, FIRST_PAUSE
                self._wake.set()  # The caller may be in a long sleep that counted on us.
            if self._closed.wait(pause):
                return
            pause = min(2 * pause, LONGEST_PAUSE)

    def _listen(self) -> None:
        with connect(
            self._url,
            ssl=self._tls,
            proxy=self._proxy,
            additional_headers=self._headers,
            compression=None,
            max_size=None,
            open_timeout=HANDSHAKE_SECONDS,
            close_timeout=1,
            logger=SILENT,
        ) as socket:
            self._socket = socket
            request = {"jsonrpc": "2.0", "id": 1, "method": "eth_subscribe", "params": ["logs", self._query]}
            socket.send(json.dumps(request))
            reply = json.loads(socket.recv(HANDSHAKE_SECONDS))
            self.connected = isinstance(reply, dict) and "result" in reply
            while self.connected and not self._closed.is_set():
                self._wake.set()  # The first ring is for whatever was logged while we were away.
                socket.recv(decode=False)
