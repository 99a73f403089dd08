"""Decides who is answered at all, and tells browsers to run nothing but our own scripts."""

import hmac
import re

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..chain.endpoint import is_loopback
from .errors import error_response

PROTECTED = ("/v1", "/metrics")
HOST = re.compile(rb"(?:\[([0-9a-f:.]+)\]|([^:]+))(?::\d*)?")
HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class Guard:
    def __init__(self, app: ASGIApp, loopback: bool, token: str | None) -> None:
        self._app, self._loopback, self._token = app, loopback, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *HEADERS]
            await send(message)

        await self._choose(scope["path"], dict(scope["headers"]))(scope, receive, send_with_headers)

    def _choose(self, path: str, headers: dict[bytes, bytes]) -> ASGIApp:
        # A web page can point its own name at 127.0.0.1, but can't hide that name from us.
        if self._loopback and not names_loopback(headers.get(b"host", b"")):
            return error_response(
                421, "This server listens on loopback, and answers only to localhost or a loopback address."
            )
        if self._token and path.startswith(PROTECTED):
            scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(token.strip(), self._token.encode()):
                message = "Send the token that `fedseal serve` printed, as `Authorization: Bearer TOKEN`."
                return error_response(401, message, {"WWW-Authenticate": "Bearer"})
        return self._app


def names_loopback(host: bytes) -> bool:
    found = HOST.fullmatch(host.lower())
    return found is not None and is_loopback((found[1] or found[2]).decode("latin-1"))
