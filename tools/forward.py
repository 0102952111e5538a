# SPDX-License-Identifier: MIT
"""Sockets on the host that lead to sockets in a guest, through buffers that have no limit."""

import os
import select
import socket
import threading
from contextlib import suppress

from tools.channel import Frame, Request
from tools.guest import Guest
from tools.qemu import GuestError


def open_stream(guest: Guest, address: int | str) -> Request:
    port, path = (address, "") if isinstance(address, int) else (0, address)
    with guest.running():
        request = guest.channel.request(Frame.CONNECT, port, path.encode())
        guest.wait(lambda: request.pid is not None or request.ended, f"connect to {address}")
    if request.errno:
        raise OSError(request.errno, os.strerror(request.errno), address)
    return request


def relay(guest: Guest, request: Request, peer: socket.socket) -> None:
    channel = guest.channel

    def to_guest() -> None:
        with suppress(OSError):
            while data := peer.recv(65536):
                channel.send(Frame.INPUT, request, data=data)
            channel.send(Frame.INPUT, request)
            # A peer that has only shut down its side still reads; one that has closed does not.
            hangup = select.poll()
            hangup.register(peer, 0)
            hangup.poll()
        channel.send(Frame.SIGNAL, request)

    sender = threading.Thread(target=to_guest, daemon=True)
    sender.start()
    with peer:
        with suppress(OSError):
            while channel.wait(lambda: request.stdout or request.ended, None) and request.stdout:
                peer.sendall(channel.take(request.stdout))
        with suppress(OSError):
            peer.shutdown(socket.SHUT_RDWR)
        sender.join()


def connect(guest: Guest, address: int | str) -> socket.socket:
    """Connects to a TCP port on the guest's loopback, or to the path of a Unix socket there."""
    request = open_stream(guest, address)
    ours, theirs = socket.socketpair()
    threading.Thread(target=relay, args=(guest, request, theirs), daemon=True).start()
    return ours


class Forward:
    """Listens on a free port of the host's loopback, or on a Unix socket at `path`."""

    def __init__(self, guest: Guest, address: int | str, path: str | None = None) -> None:
        self._guest, self._address = guest, address
        if path:
            self._listener = socket.create_server(path, family=socket.AF_UNIX)
        else:
            self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = 0 if path else int(self._listener.getsockname()[1])
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        with suppress(OSError, GuestError):
            while True:
                peer, _ = self._listener.accept()
                try:
                    request = open_stream(self._guest, self._address)
                except OSError:
                    peer.close()
                    continue
                threading.Thread(
                    target=relay, args=(self._guest, request, peer), daemon=True
                ).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()
