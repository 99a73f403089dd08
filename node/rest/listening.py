"""Opens a port, or says why not."""

import errno
import socket
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import ConfigError


def listen(host: str, port: int) -> socket.socket:
    with explained_bind(host, port, "--port"):
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address[:2], family=family, backlog=1024)
    # Accepted sockets inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def explained_bind(host: str, port: int, option: str) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            raise ConfigError(
                f"Port {port} on {host} is busy. Stop what is using it, or choose another with {option}."
            ) from None
        raise ConfigError(
            f"Can't listen on {host!r}, port {port}: {error}. Name an address of this machine, and a port "
            "above 1023."
        ) from None
