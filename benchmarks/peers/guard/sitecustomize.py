"""Keeps a peer's Python sockets on loopback. This folder is on the path of each of its interpreters.

NVIDIA FLARE connects a socket to an outside address to learn its own, and listens on every interface.
"""

import socket

LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}


def only_to_loopback(connect):
    def guarded(self, address):
        if self.family in LOOPBACK and address[0] not in (*LOOPBACK.values(), "localhost"):
            raise PermissionError(f"The benchmark stays on loopback, and refuses {address[0]}.")
        return connect(self, address)

    return guarded


def only_on_loopback(bind):
    def guarded(self, address):
        return bind(self, (LOOPBACK[self.family], address[1]) if self.family in LOOPBACK else address)

    return guarded


socket.socket.connect = only_to_loopback(socket.socket.connect)
socket.socket.connect_ex = only_to_loopback(socket.socket.connect_ex)
socket.socket.bind = only_on_loopback(socket.socket.bind)
