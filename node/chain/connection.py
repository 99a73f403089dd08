"""One HTTP exchange with the RPC, with its failures sorted into the passing and the lasting."""

import json
import logging
import ssl
from typing import Any

import urllib3
from pydantic_core import from_json
from urllib3.util import parse_url

from ..errors import ChainError
from .endpoint import Endpoint, basic_auth, origin, without_credentials
from .patience import Outage

# An endpoint that has never answered gets little time; one that has may be busy with a large request.
FIRST_TIMEOUT = urllib3.Timeout(connect=3, read=3)
TIMEOUT = urllib3.Timeout(connect=3, read=30)
KEPT_CONNECTIONS = 16

# Below this level urllib3 logs whole URLs, and a provider's key is often part of the path.
logging.getLogger("urllib3").setLevel(logging.ERROR)


class Connection:
    def __init__(self, endpoint: Endpoint) -> None:
        url, proxy = without_credentials(endpoint.url), endpoint.proxy_url()
        tls = endpoint.tls_context() if url.lower().startswith("https") else None
        self._name = f"The RPC at {endpoint}" + (f" (through {origin(proxy)})" if proxy else "")
        self._headers = {"Content-Type": "application/json", **endpoint.headers()}
        self._timeout = FIRST_TIMEOUT
        if proxy:
            self._target = url
            self._pool = urllib3.ProxyManager(
                origin(proxy),
                proxy_headers=basic_auth("Proxy-Authorization", proxy),
                proxy_ssl_context=endpoint.tls_context() if proxy.startswith("https") else None,
                ssl_context=tls,
                maxsize=KEPT_CONNECTIONS,
            )
        else:
            self._target = parse_url(url).request_uri
            self._pool = urllib3.PoolManager(ssl_context=tls, maxsize=KEPT_CONNECTIONS).connection_from_url(
                url
            )

    def exchange(self, message: Any) -> Any:
        """The JSON that answers `message`. Raises `Outage` where trying again may help."""
        response = self._post(json.dumps(message, separators=(",", ":")).encode())
        status = response.status
        if status in (401, 403, 407):
            raise ChainError(
                f"{self._name} denies access (HTTP {status}). Check the token and credentials under [rpc]."
            )
        if status in (408, 429) or status >= 500:
            raise Outage(f"{self._name} answers HTTP {status}. Check its health and its rate limit.")
        if status == 413:
            return {"error": {"code": status, "message": "the request is too large"}}
        try:
            reply = from_json(response.data, cache_strings="keys")
        except ValueError:
            reply = None
        if not is_json_rpc(reply):
            failure = Outage if status == 200 else ChainError
            raise failure(f"{self._name} doesn't answer in JSON-RPC (HTTP {status}). Check rpc.url.")
        self._timeout = TIMEOUT
        return reply

    def close(self) -> None:
        if isinstance(self._pool, urllib3.PoolManager):
            self._pool.clear()
        else:
            self._pool.close()

    def _post(self, body: bytes) -> urllib3.BaseHTTPResponse:
        try:
            return self._pool.urlopen(
                "POST",
                self._target,
                body=body,
                headers=self._headers,
                timeout=self._timeout,
                retries=False,
                redirect=False,
            )
        except urllib3.exceptions.HTTPError as error:
            cause = root_cause(error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise ChainError(
                    f"{self._name} has a certificate that isn't trusted ({cause.verify_message}). "
                    "If a private CA signed it, set rpc.ca_file."
                ) from None
            # urllib3's own messages quote the URL; those of the socket below it don't.
            reason = (cause.strerror or cause) if isinstance(cause, OSError) else type(cause).__name__
            raise Outage(
                f"{self._name} doesn't answer ({reason}). Check that the chain is up and rpc.url is right."
            ) from None


def is_json_rpc(reply: Any) -> bool:
    answers = reply if isinstance(reply, list) else [reply]
    return bool(answers) and all(
        isinstance(answer, dict) and ("result" in answer or isinstance(answer.get("error"), dict))
        for answer in answers
    )


def root_cause(error: BaseException) -> BaseException:
    """urllib3 wraps a socket's error once or twice, as a cause or as an argument."""
    for inner in (error.__cause__, *error.args):
        if isinstance(inner, BaseException):
            return root_cause(inner)
    return error
