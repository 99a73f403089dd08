"""Where the chain's RPC is and how to get through to it: the [rpc] table of site.toml."""

import ssl
from base64 import b64encode
from ipaddress import ip_address
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from ..errors import ConfigError

SCHEMES = {"url": ("http", "https"), "proxy": ("http", "https"), "websocket_url": ("ws", "wss")}
SHORTEST_SECRET = 6


class Endpoint(BaseModel):
    """Any URL may hold a key, so none is shown whole: `str(endpoint)` is its scheme, host and port."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)

    url: str = Field(repr=False, description="The chain's JSON-RPC, over HTTP or HTTPS.")
    token: str | None = Field(default=None, repr=False, description="A bearer token for the RPC.")
    token_file: Path | None = Field(default=None, description="Holds that token instead.")
    proxy: str | None = Field(
        default=None, repr=False, description="An HTTP proxy. By default, HTTPS_PROXY or HTTP_PROXY."
    )
    ca_file: Path | None = Field(default=None, description="A private CA's certificate, as PEM.")
    websocket_url: str | None = Field(
        default=None,
        repr=False,
        description="The RPC's WebSocket, if it is not at `url`. It only saves time.",
    )

    @field_validator("url", "proxy", "websocket_url")
    @classmethod
    def _check_url(cls, url: str | None, info: ValidationInfo) -> str | None:
        if url is None:
            return None
        url, schemes = url.strip(), SCHEMES[str(info.field_name)]
        if not is_url(url, schemes):
            raise ValueError(f"must look like {schemes[0]}://host:port or {schemes[1]}://host/path")
        return url

    @model_validator(mode="after")
    def _check_one_token(self) -> Self:
        if self.token is not None and self.token_file is not None:
            raise ValueError("set token or token_file, not both")
        return self

    def __str__(self) -> str:
        return origin(self.url)

    def headers(self) -> dict[str, str]:
        token = self._read_token()
        return {"Authorization": f"Bearer {token}"} if token else basic_auth("Authorization", self.url)

    def tls_context(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self.ca_file and self.ca_file.expanduser())
        except OSError as error:
            raise ConfigError(
                f"Can't load rpc.ca_file {self.ca_file}: {error.strerror}. Name the CA's PEM certificate."
            ) from None

    def proxy_url(self) -> str | None:
        """`proxy`, or else the environment's proxy, which never applies to this machine's own ports."""
        parts = urlsplit(self.url)
        host = str(parts.hostname)
        if self.proxy or is_loopback(host) or proxy_bypass(host):
            return self.proxy
        proxy = getproxies().get(parts.scheme)
        if proxy and "://" not in proxy:
            proxy = f"http://{proxy}"
        if proxy and not is_url(proxy, SCHEMES["proxy"]):
            raise ConfigError(f"{parts.scheme.upper()}_PROXY must look like http://host:port.")
        return proxy

    def redact(self, text: str) -> str:
        """A server's words, fit for a log: short, printable, and free of the secrets that it may echo."""
        secrets = [self._read_token() or ""]
        for url in filter(None, (self.url, self.proxy_url())):
            parts = urlsplit(url)
            secrets += [parts.username or "", parts.password or "", *parts.path.split("/")]
            secrets += [pair.rpartition("=")[2] for pair in parts.query.split("&")]
        for secret in secrets:
            if len(secret) >= SHORTEST_SECRET:
                text = text.replace(secret, "***").replace(unquote(secret), "***")
        return "".join(filter(str.isprintable, text[:300]))

    def _read_token(self) -> str | None:
        token = self.token
        if self.token_file is not None:
            try:
                token = self.token_file.expanduser().read_text("utf-8-sig", errors="replace")
            except OSError as error:
                raise ConfigError(
                    f"Can't read rpc.token_file {self.token_file}: {error.strerror}. Correct the path."
                ) from None
        if token is None:
            return None
        token = token.strip().removeprefix("Bearer ")
        if not (token and token.isascii() and token.isprintable()):
            raise ConfigError("The RPC token must be one line of ASCII. Check rpc.token or rpc.token_file.")
        return token


def is_url(url: str, schemes: tuple[str, ...]) -> bool:
    try:
        parts = urlsplit(url)
        plain = url.isprintable() and " " not in url
        return plain and parts.scheme in schemes and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def without_credentials(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()


def origin(url: str) -> str:
    parts = urlsplit(without_credentials(url))
    return f"{parts.scheme}://{parts.netloc}"


def basic_auth(header: str, url: str) -> dict[str, str]:
    """The header that carries a URL's user name and password, if it has any."""
    parts = urlsplit(url)
    if parts.username is None:
        return {}
    credentials = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return {header: f"Basic {b64encode(credentials.encode()).decode()}"}
