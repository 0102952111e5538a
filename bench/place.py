# SPDX-License-Identifier: MIT
"""Where a benchmark's commands run: in a guest whose clock counts instructions, or on the host."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tools import build, kernels, packages, perf
from tools.arch import NATIVE
from tools.guest import CommandError, Guest
from tools.host import ToolError
from tools.qemu import Machine

# Seconds. perf takes minutes to set a thousand cgroups up in an emulated guest.
PATIENCE = 1800


class ScriptError(ToolError):
    """A script's exit status was not 0. The message is the last thing that it said."""

    def __init__(self, output: str) -> None:
        super().__init__(output.strip().rpartition("\n")[2] or "it failed without a word")


@dataclass(frozen=True)
class Run:
    """What the command line asks of a benchmark that runs on several kernels."""

    kernel: str = kernels.DEFAULT
    quick: bool = False  # Only what a target needs.


class Place(Protocol):
    unit: str  # Of the clock.
    rounds: int  # How often a measurement is repeated, to get past the noise.
    switches: int  # How many make one measurement.

    def install(self, package: str) -> None:
        """Puts the programs of a Debian package on the PATH."""

    def run(self, script: str, stdin: str = "") -> str:
        """Runs a shell script as root, and returns its output."""

    def hold(self, script: str) -> AbstractContextManager[None]:
        """Runs a script that prints a line when it is ready, and ends when its input does."""


class ExactGuest:
    unit = "instructions"
    rounds = 1
    switches = 4000

    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        # Cgroup events do not open until the root's subtree_control has been written once.
        self.run("echo +pids >/sys/fs/cgroup/cgroup.subtree_control")

    def install(self, package: str) -> None:
        self.guest.install(package)

    def run(self, script: str, stdin: str = "") -> str:
        result = self.guest.run(script, stdin=stdin, check=False, timeout=PATIENCE)
        if result.status != 0:
            raise ScriptError(result.stderr)
        return result.stdout

    @contextmanager
    def hold(self, script: str) -> Iterator[None]:
        process = self.guest.spawn(script)
        try:
            process.readline(PATIENCE)
        except CommandError:
            raise ScriptError(process.stderr) from None
        try:
            yield
        finally:
            process.close_stdin()
            result = process.wait(check=False, timeout=PATIENCE)
        if result.status != 0:
            raise ScriptError(result.stderr)

    def instructions(self) -> int:
        """Executed so far. Unlike the clock, this stands still while the CPU sleeps."""
        return int(self.guest.qemu.command("query-replay")["icount"])


@contextmanager
def exact_guest(
    arch: str = "x86_64", kernel: str = "", *, pmu: str = "", with_perf: bool = True
) -> Iterator[ExactGuest]:
    with Guest(Machine(kernel, arch, exact=True, memory=2048, pmu=pmu)) as guest:
        if with_perf:
            guest.install("perf")
        yield ExactGuest(guest)
        guest.check_kernel()


class Host:
    unit = "ns"
    rounds = 7
    switches = 100_000

    def __init__(self, directories: Sequence[Path]) -> None:
        """The directories hold the project's programs and perf."""
        path = os.pathsep.join([*map(str, directories), os.environ["PATH"]])
        self.shell = [*packages.as_root("count events"), "env", f"PATH={path}", "sh", "-c"]

    def install(self, package: str) -> None:
        packages.require(package)

    def run(self, script: str, stdin: str = "") -> str:
        argv = [*self.shell, script]
        result = subprocess.run(argv, input=stdin, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise ScriptError(result.stderr)
        return result.stdout

    @contextmanager
    def hold(self, script: str) -> Iterator[None]:
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            [*self.shell, script], stdin=pipe, stdout=pipe, stderr=pipe, text=True
        )
        try:
            if not process.stdout or not process.stdout.readline():
                raise ScriptError(process.communicate()[1])
            yield
        finally:
            errors = process.communicate()[1] if process.returncode is None else ""
        if process.returncode != 0:
            raise ScriptError(errors)


def host() -> Host:
    programs = [target.path for target in build.targets(build.release(NATIVE))]
    return Host(sorted({path.parent for path in [*programs, perf.program(NATIVE)]}))
