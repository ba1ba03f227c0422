"""`alzray ui` has no login, so other accounts of the machine are turned away."""

import os
import socket
import socketserver
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from alzray.registry.doorway import doorway
from helpers import free_port


@pytest.fixture
def port():
    class Echo(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(self.rfile.readline())

    with tempfile.TemporaryDirectory() as folder, socketserver.UnixStreamServer(f"{folder}/ui", Echo) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with doorway(number := free_port(), Path(folder, "ui")):
            yield number
        server.shutdown()


def test_a_long_message_passes_both_ways(port):
    message = b"x" * 10**6 + b"\n"
    with socket.create_connection(("127.0.0.1", port)) as connection, connection.makefile("rb") as answer:
        connection.sendall(message)
        assert answer.read() == message


@pytest.mark.parametrize(("user", "answer"), [(None, "hello\n"), (12345, "")])
def test_only_the_own_account_is_answered(port, user, answer):
    script = f"exec 3<>/dev/tcp/127.0.0.1/{port} && echo connected && echo hello >&3 && cat <&3"
    try:
        done = subprocess.run(["bash", "-c", script], user=user, cwd="/", capture_output=True, text=True, timeout=20)
    except OSError:
        pytest.skip(f"the account {os.geteuid()} cannot act as another here")
    assert done.stdout == "connected\n" + answer
