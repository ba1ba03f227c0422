"""A port on loopback that leads to a private socket, for this user alone.

MLflow has no login, and every account of a shared machine can reach loopback.
"""

from __future__ import annotations

import os
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SOCKET_TABLES = (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))  # only Linux has them
_ESTABLISHED = "01"  # a socket that has been closed is listed as root's
_ROOT = 0  # it can read the store anyway, and relays the ports of containers
_CHUNK_BYTES = 2**16


@contextmanager
def doorway(port: int, private_socket: Path) -> Iterator[None]:
    class Visit(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            if _is_own_user(self.client_address[1], port):
                _relay(self.request, private_socket)

    with _Server(("127.0.0.1", port), Visit) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = socket.SOMAXCONN


def _is_own_user(client_port: int, port: int) -> bool:
    tables = [table for table in _SOCKET_TABLES if table.exists()]
    if not tables:
        return True
    users = set()
    for table in tables:
        for line in table.read_text().splitlines()[1:]:
            _, own_end, other_end, state, _, _, _, user, *_ = line.split()
            if own_end.endswith(f":{client_port:04X}") and other_end.endswith(f":{port:04X}") and state == _ESTABLISHED:
                users.add(int(user))
    return bool(users) and users <= {os.geteuid(), _ROOT}


def _relay(client: socket.socket, private_socket: Path) -> None:
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(OSError), socket.socket(socket.AF_UNIX) as server:  # it refuses while it is still starting
        server.connect(str(private_socket))
        threading.Thread(target=_copy, args=(client, server), daemon=True).start()
        _copy(server, client)


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while chunk := source.recv(_CHUNK_BYTES):
            target.sendall(chunk)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
