# SPDX-License-Identifier: MIT
"""The host's end of the serial port to a guest's agent; tools/agent/channel.h has the protocol."""

import enum
import itertools
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

HEADER = struct.Struct("<4I")

Frame = enum.IntEnum(
    "Frame",
    "EXEC CONNECT PUT CLOCK BRAKE SWITCH_ROOT HAND_OVER SETENV INPUT SIGNAL AWAIT "
    "READY STARTED STDOUT STDERR DONE FAILED",
)


@dataclass
class Request:
    """What has come back for one request so far."""

    id: int
    pid: int | None = None
    stdout: bytearray = field(default_factory=bytearray)
    stderr: bytearray = field(default_factory=bytearray)
    status: int | None = None
    errno: int = 0

    @property
    def ended(self) -> bool:
        return self.status is not None


class Channel:
    """A thread takes in all that the guest sends, so that the agent never waits for the host."""

    def __init__(self, port: socket.socket) -> None:
        self.ready = False
        self.closed = False
        self._port = port
        self._ids = itertools.count(1)
        self._requests: dict[int, Request] = {}
        self._sending = threading.Lock()
        self._changed = threading.Condition()
        threading.Thread(target=self._receive, daemon=True).start()

    def request(self, kind: Frame, arg: int = 0, data: bytes = b"") -> Request:
        with self._changed:
            request = Request(next(self._ids))
            self._requests[request.id] = request
        self.send(kind, request, arg, data)
        return request

    def send(self, kind: Frame, request: Request, arg: int = 0, data: bytes = b"") -> None:
        # If the guest is gone, whoever waits for the answer learns of it.
        with self._sending, suppress(OSError):
            self._port.sendall(HEADER.pack(kind, request.id, arg, len(data)) + data)

    def wait(self, condition: Callable[[], object], timeout: float | None) -> bool:
        """Whether the condition came true before the time ran out or the guest ended."""
        with self._changed:
            self._changed.wait_for(lambda: condition() or self.closed, timeout)
            return bool(condition())

    def take(self, output: bytearray) -> bytes:
        """Empties a request's stdout or stderr."""
        with self._changed:
            data = bytes(output)
            output.clear()
        return data

    def forget_ended(self) -> None:
        with self._changed:
            self._requests = {key: r for key, r in self._requests.items() if not r.ended}

    def _receive(self) -> None:
        with suppress(OSError), self._port.makefile("rb") as port:
            while len(header := port.read(HEADER.size)) == HEADER.size:
                kind, request_id, arg, size = HEADER.unpack(header)
                data = port.read(size)
                with self._changed:
                    self._dispatch(kind, self._requests.get(request_id) or Request(0), arg, data)
                    self._changed.notify_all()
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def _dispatch(self, kind: int, request: Request, arg: int, data: bytes) -> None:
        match kind:
            case Frame.READY:
                self.ready = True
            case Frame.STARTED:
                request.pid = arg
            case Frame.STDOUT:
                request.stdout += data
            case Frame.STDERR:
                request.stderr += data
            case Frame.DONE:
                request.status = arg
            case Frame.FAILED:
                request.status, request.errno = 1, arg
