# SPDX-License-Identifier: MIT
"""A running guest, and the processes in it."""

import json
import os
import shlex
import stat
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from signal import SIGTERM
from typing import Any, Self

from tools import initramfs, kernels, packages, pmu, pmu_models, snapshot
from tools.arch import ARCHES, Arch
from tools.channel import Frame, Request
from tools.payload import Payload
from tools.qemu import GuestError, GuestTimeoutError, Machine

# In seconds on the host. It only has to end a hang, so it allows for a very busy machine.
TIMEOUT = 300.0


def decode(data: bytes | bytearray) -> str:
    return data.decode(errors="surrogateescape")


def encode(data: str | bytes) -> bytes:
    return data.encode(errors="surrogateescape") if isinstance(data, str) else data


@cache
def project(arch: Arch) -> Payload:
    payload = Payload(arch)
    payload.add_project()
    return payload


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str


class CommandError(GuestError):
    """A command's exit status was not 0."""


class Process:
    """A shell command, in a process group of its own. For a simple command, `pid` is its own."""

    def __init__(self, guest: "Guest", command: str, request: Request) -> None:
        self.guest, self.command, self.request = guest, command, request
        self._read = 0

    @property
    def pid(self) -> int:
        self.guest.wait(lambda: self.request.pid or self.request.ended, f"start of {self.command}")
        return self.request.pid or 0

    @property
    def stdout(self) -> str:
        return decode(self.request.stdout)

    @property
    def stderr(self) -> str:
        return decode(self.request.stderr)

    @property
    def status(self) -> int | None:
        return self.request.status

    def write(self, data: str | bytes) -> None:
        if data:
            self.guest.send(Frame.INPUT, self.request, data=encode(data))

    def close_stdin(self) -> None:
        self.guest.send(Frame.INPUT, self.request)

    def signal(self, number: int) -> None:
        self.guest.send(Frame.SIGNAL, self.request, number)

    def readline(self, timeout: float = TIMEOUT) -> str:
        """Waits for the next line of standard output, and returns it without its newline."""
        output, start = self.request.stdout, self._read
        self.guest.wait(
            lambda: output.find(b"\n", start) >= 0 or self.request.ended,
            f"a line from {self.command}",
            timeout,
        )
        if (end := output.find(b"\n", start)) < 0:
            raise CommandError(f"{self.command}: ended with status {self.status}\n{self.stderr}")
        self._read = end + 1
        return decode(output[start:end])

    def wait(self, *, check: bool = True, timeout: float | None = TIMEOUT) -> Result:
        self.guest.send(Frame.AWAIT, self.request)
        self.guest.finish(self.request, self.command, timeout)
        result = Result(self.status or 0, self.stdout, self.stderr)
        if check and result.status != 0:
            output = result.stdout[-2000:] + result.stderr[-4000:]
            raise CommandError(f"{self.command}: exit status {result.status}\n{output}")
        return result

    def stop(self, number: int = SIGTERM) -> Result:
        self.signal(number)
        return self.wait(check=False)


class Guest:
    """
    Builds the project and starts a guest with its programs on the PATH. An exact guest is paused
    whenever the host is not waiting for it.
    """

    def __init__(self, machine: Machine) -> None:
        self.machine, self.arch = machine, ARCHES[machine.arch]
        self.failed = False
        self._waiters = 0
        self._pausing = threading.Lock()

        packages.require(
            *packages.BUILD, *packages.GUEST, *self.arch.cross_packages, self.arch.qemu_package
        )
        self.kernel = kernels.find(machine.kernel, self.arch)
        modules = ("virtio_pci", "virtio_console", *machine.modules)
        self._files = initramfs.contents(project(self.arch), self.kernel, modules)
        self.qemu, self.channel = snapshot.start(machine, self.kernel, self._files)
        try:
            with self.running():
                if machine.exact:
                    self.call(Frame.BRAKE, "slow the clock")
                self.call(Frame.CLOCK, "set the clock", int(time.time()))
                self.load(project(self.arch))
                if machine.pmu:
                    self._start_pmu()
        except BaseException:
            self.qemu.stop(keep_log=True)
            raise

    @property
    def model(self) -> pmu.Model:
        """The machine that the test PMU stands in for, which knows its events' rates."""
        return pmu_models.model(self.machine.pmu, self.machine.possible_cpus)

    def _start_pmu(self) -> None:
        self.put("/var/pmu", self.model.describe())
        # The driver takes only whole lines, which one large write makes sure of.
        self.run(f"dd if=/var/pmu of={pmu.CONTROL} bs=256K")
        for name, value in pmu_models.environment(self.model).items():
            self.call(Frame.SETENV, f"set {name}", data=encode(f"{name}\0{value}"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.qemu.stop(keep_log=self.failed)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Lets time pass in an exact guest."""
        with self._pausing:
            self._waiters += 1
            if self.machine.exact and self._waiters == 1 and not self.channel.closed:
                self.qemu.command("cont")
        try:
            yield
        finally:
            with self._pausing:
                self._waiters -= 1
                if self.machine.exact and self._waiters == 0 and not self.channel.closed:
                    self.qemu.command("stop")

    def send(self, kind: Frame, request: Request, arg: int = 0, data: bytes = b"") -> None:
        with self.running():
            self.channel.send(kind, request, arg, data)

    def wait(
        self, condition: Callable[[], object], what: str, timeout: float | None = TIMEOUT
    ) -> None:
        """Waits for a condition on what the guest has sent."""
        with self.running():
            if self.channel.wait(condition, timeout):
                return
            self.failed = True
            if self.channel.closed:
                raise self.qemu.ended()
            raise self.qemu.failure(f"timed out after {timeout:g} s: {what}", GuestTimeoutError)

    def finish(self, request: Request, what: str, timeout: float | None = TIMEOUT) -> None:
        self.wait(lambda: request.ended, what, timeout)
        if request.errno:
            raise GuestError(f"in the guest: {what}: {os.strerror(request.errno)}")

    def call(self, kind: Frame, what: str, arg: int = 0, data: bytes = b"") -> None:
        with self.running():
            self.finish(self.channel.request(kind, arg, data), what)

    def spawn(self, command: str, *, terminal: tuple[int, int] | None = None) -> Process:
        """Starts a shell command; on a terminal of (rows, columns), if that is given."""
        size = terminal[0] << 16 | terminal[1] if terminal else 0
        with self.running():
            request = self.channel.request(Frame.EXEC, size, encode(command))
            self.wait(lambda: request.pid or request.ended, f"start of {command}")
        return Process(self, command, request)

    def run(
        self,
        command: str,
        *,
        stdin: str | bytes = b"",
        check: bool = True,
        timeout: float | None = TIMEOUT,
    ) -> Result:
        """Runs a shell command to its end. What it starts in the background stays."""
        with self.running():
            process = Process(self, command, self.channel.request(Frame.EXEC, 0, encode(command)))
            process.write(stdin)
            process.close_stdin()
            return process.wait(check=check, timeout=timeout)

    def json(self, command: str, *, timeout: float = TIMEOUT) -> Any:
        return json.loads(self.run(command, timeout=timeout).stdout)

    def put(self, path: str, data: str | bytes, mode: int = 0o644) -> None:
        """Writes a file, and any directories above it."""
        self.call(Frame.PUT, f"write {path}", mode, encode(path) + b"\0" + encode(data))

    def get(self, path: str) -> bytes:
        return encode(self.run(f"cat {shlex.quote(path)}").stdout)

    def load(self, payload: Payload) -> None:
        """Sends those of the files that the guest does not have yet."""
        with self.running():
            for path, content in payload.files.items():
                if self._files.get(path) != content:
                    self.put(path, content, stat.S_IFLNK if isinstance(content, str) else 0o755)
                    self._files[path] = content

    def add(self, *programs: Path) -> None:
        """Puts files of this machine on the PATH, with their shared libraries."""
        payload = Payload(self.arch)
        for program in programs:
            payload.add(program)
        self.load(payload)

    def install(self, *names: str) -> None:
        """Puts the programs of Debian packages on the PATH."""
        payload = Payload(self.arch)
        for name in names:
            payload.add_package(name)
        self.load(payload)

    def switch_root(self, mount_point: str) -> None:
        """Makes a mounted file system the root of later commands. It must have /tmp and /bin/sh."""
        self.call(Frame.SWITCH_ROOT, f"switch to {mount_point}", data=encode(mount_point))
        self._files = {}

    def check_kernel(self) -> None:
        """Fails if the kernel has warned or oopsed since the last check."""
        if trouble := self.qemu.kernel_trouble():
            self.failed = True
            raise self.qemu.failure(f"the guest's kernel complained: {trouble}")
