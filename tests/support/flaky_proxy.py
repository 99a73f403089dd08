"""A loopback proxy that treats its clients as badly as a crowded public RPC does."""

import json
import random
import threading
from collections import Counter
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

FILTER_METHODS = ("eth_getFilterChanges", "eth_getFilterLogs")


class FlakyProxy:
    """Caps log ranges, forgets filters, answers 429 and drops replies. It has no WebSocket.

    A dropped request does reach the chain. Settings may change while it runs, and `counts` tallies each
    method and each fault. `intercept(call)` may return a whole answer to give in place of the chain's.
    It also serves as an HTTP proxy, though only ever to `upstream_url`.
    """

    def __init__(
        self,
        upstream_url,
        seed=0,
        *,
        log_range=50,
        throttle=0.1,
        drop=0.1,
        batch_size=1000,
        required_headers=None,
        tls=None,
    ):
        self.upstream = urlsplit(upstream_url).netloc
        self.log_range, self.throttle, self.drop, self.batch_size = log_range, throttle, drop, batch_size
        self.required_headers = required_headers or {}
        self.intercept = lambda call: None
        self.counts = Counter()
        self.last_target = None
        self._tls = tls
        self._random = random.Random(seed)
        self._lock = threading.Lock()

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if self._tls else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def reply_to(self, message):
        """The HTTP status and JSON body, or None to hang up."""
        self._count("requests")
        if self._happens("throttled", self.throttle):
            return 429, {}
        if not isinstance(message, list):
            reply = self._answer(message)
        elif len(message) > self.batch_size:
            reply = {"jsonrpc": "2.0", "id": None, **error("batch too large")}
        else:
            reply = [self._answer(call) for call in message][::-1]  # JSON-RPC allows any order
        return None if self._happens("dropped", self.drop) else (200, reply)

    def forward(self, call):
        connection = HTTPConnection(self.upstream, timeout=60)
        try:
            connection.request("POST", "/", json.dumps(call), {"Content-Type": "application/json"})
            return json.load(connection.getresponse())
        finally:
            connection.close()

    def _answer(self, call):
        self._count(call["method"])
        answer = self.intercept(call) or self._refusal(call) or self.forward(call)
        return {"jsonrpc": "2.0", "id": call["id"], **answer}

    def _refusal(self, call):
        if call["method"] in FILTER_METHODS:
            return error("filter not found")
        if call["method"] == "eth_getLogs":
            [query] = call["params"]
            if int(query["toBlock"], 16) - int(query["fromBlock"], 16) >= self.log_range:
                self._count("capped")
                return error(f"query exceeds the limit of {self.log_range} blocks", code=-32005)
        return None

    def _happens(self, fault, probability):
        with self._lock:
            happens = self._random.random() < probability
            self.counts[fault] += happens
        return happens

    def _count(self, name):
        with self._lock:
            self.counts[name] += 1


def error(message, code=-32000):
    return {"error": {"code": code, "message": message}}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        """Clients that are killed in mid-request are part of the tests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        proxy = self.server.proxy
        proxy.last_target = self.path
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        allowed = all(self.headers[name] == value for name, value in proxy.required_headers.items())
        try:
            reply = proxy.reply_to(message) if allowed else (401, {})
        except OSError:
            reply = (502, {})
        if reply is None:
            self.close_connection = True
            return
        body = json.dumps(reply[1]).encode()
        self.send_response(reply[0])
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
