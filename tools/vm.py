# SPDX-License-Identifier: MIT
"""./run vm: a shell script, or a shell, in a guest."""

import argparse
import codecs
import os
import shlex
import signal
import sys
import termios
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tools import debian, debs, kernels, pmu_models
from tools.arch import ARCHES
from tools.channel import Frame
from tools.guest import Guest, Process
from tools.host import ToolError
from tools.payload import Payload
from tools.qemu import GuestTimeoutError, Machine

SCRIPT = "/var/script"


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def mebibytes(text: str) -> int:
    number, unit = (text[:-1], text[-1].upper()) if text[-1:].upper() in ("M", "G") else (text, "M")
    return positive(number) * (1024 if unit == "G" else 1)


def architecture(text: str) -> str:
    return next((a.name for a in ARCHES.values() if text.lower() in (a.debian, a.gnu)), text)


def parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run vm",
        description="Builds, boots a guest, and runs a POSIX shell script there as root.",
        epilog="The exit status is the script's; or 124 if it timed out, 125 if the guest failed.",
    )
    add = parser.add_argument
    add(
        "script", nargs="?", metavar="SCRIPT", help="a file, or - for standard input; none: a shell"
    )
    add(
        "--kernel",
        default="",
        metavar="K",
        help=f"{', '.join(kernels.STOCK)}, or one that kernel/README.md lists, such as 7.3-fixed"
        f" (default: {kernels.DEFAULT})",
    )
    add(
        "--pmu",
        default="",
        type=str.lower,
        metavar="MODEL",
        help=f"a test PMU with the rules and sysfs of {', '.join(pmu_models.MODELS)}",
    )
    add("--arch", default="x86_64", type=architecture, choices=ARCHES, help="arm64 has a PMU")
    add("--cpus", type=positive, metavar="N", help="default: 2")
    add("--max-cpus", type=positive, default=0, metavar="N", help="possible CPUs, if more")
    add("--exact", action="store_true", help="one CPU, and a clock of 1 ns per instruction")
    add("--parallel", action="store_true", help="run the CPUs at the same instant; arm64 only")
    add(
        "--memory",
        type=mebibytes,
        default=1024,
        metavar="SIZE",
        help="in MiB, or as 2G (default: 1G)",
    )
    add(
        "--append",
        action="append",
        default=[],
        metavar="ARGS",
        help="for the kernel's command line",
    )
    add(
        "--add", action="append", default=[], type=Path, metavar="FILE", help="put FILE on the PATH"
    )
    add(
        "--with",
        action="append",
        default=[],
        dest="packages",
        metavar="NAME",
        help="put perf (with --bpf-counters), or the programs of a Debian package, on the PATH;"
        " or pmu-events, perf's tables, where the daemon looks for them",
    )
    add("--timeout", type=positive, default=1800, metavar="SECONDS", help="default: %(default)s")
    add(
        "--systemd",
        action="store_true",
        help="Debian under systemd, with the project's packages installed, in place of busybox",
    )

    options = parser.parse_args(argv)
    if options.exact and max(options.cpus or 1, options.max_cpus) > 1:
        parser.error("--exact has one CPU: leave out --cpus and --max-cpus")
    options.cpus = options.cpus or 2
    if options.max_cpus and options.max_cpus < options.cpus and not options.exact:
        parser.error("--max-cpus must be at least --cpus")
    for path in options.add:
        if not path.is_file():
            parser.error(f"--add {path}: no such file")
    return options


def read_script(name: str) -> bytes:
    try:
        script = sys.stdin.buffer.read() if name in ("-", "/dev/stdin") else Path(name).read_bytes()
    except OSError as error:
        raise ToolError(f"cannot read the script {name}: {error.strerror}") from None
    script = script.removeprefix(codecs.BOM_UTF8)
    if script.partition(b"\n")[0].endswith(b"\r"):
        script = script.replace(b"\r\n", b"\n")
    return script


def copy_output(process: Process, timeout: int | None) -> int:
    """Passes the output on as it comes, and returns the exit status."""
    guest, request = process.guest, process.request
    deadline = time.monotonic() + (timeout or float("inf"))
    while True:
        guest.channel.wait(lambda: request.stdout or request.stderr or request.ended, 1)
        status, closed = request.status, guest.channel.closed
        for output, file in ((request.stdout, sys.stdout), (request.stderr, sys.stderr)):
            file.buffer.write(guest.channel.take(output))
            file.buffer.flush()
        if status is not None:
            guest.finish(request, "start the script")
            return status
        if closed:
            guest.failed = True
            raise guest.qemu.ended()
        if time.monotonic() > deadline:
            guest.failed = True
            message = f"the script did not end in {timeout} s; --timeout allows more"
            raise guest.qemu.failure(message, GuestTimeoutError)


@contextmanager
def raw_terminal() -> Iterator[None]:
    saved = termios.tcgetattr(sys.stdin)
    tty.setraw(sys.stdin, termios.TCSADRAIN)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, saved)


def run_shell(guest: Guest) -> int:
    columns, rows = os.get_terminal_size(sys.stdin.fileno())
    term = shlex.quote(os.environ.get("TERM", "linux"))
    shell = guest.spawn(f"TERM={term} exec sh -i", terminal=(rows or 24, columns or 80))

    def copy_input() -> None:
        while keys := os.read(sys.stdin.fileno(), 4096):
            shell.write(keys)

    with raw_terminal():
        threading.Thread(target=copy_input, daemon=True).start()
        return copy_output(shell, None)


def run_script(guest: Guest, script: bytes, timeout: int) -> int:
    guest.put(SCRIPT, script)
    process = guest.spawn(f"exec sh {SCRIPT} </dev/null")
    guest.send(Frame.AWAIT, process.request)
    return copy_output(process, timeout)


def boot_debian(guest: Guest, options: argparse.Namespace) -> None:
    payload = Payload(guest.arch)
    for name in options.packages:
        payload.add_package(name)
    for path in options.add:
        payload.add(path)

    with guest.running():
        debian.boot_for_packages(guest)
        debian.install(guest, debs.build())
        debian.load(guest, payload)


def main(argv: list[str]) -> int:
    options = parse(argv)
    interactive = options.script is None and sys.stdin.isatty()
    script = b"" if interactive else read_script(options.script or "-")
    machine = Machine(
        kernel=options.kernel,
        arch=options.arch,
        cpus=options.cpus,
        exact=options.exact,
        parallel=options.parallel,
        append=" ".join(options.append),
        memory=options.memory,
        max_cpus=options.max_cpus,
        pmu=options.pmu,
    )
    with Guest(debian.for_packages(machine) if options.systemd else machine) as guest:
        if options.systemd:
            boot_debian(guest, options)
        else:
            guest.install(*options.packages)
            guest.add(*options.add)
        try:
            with guest.running():
                status = (
                    run_shell(guest) if interactive else run_script(guest, script, options.timeout)
                )
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 128 + signal.SIGPIPE
        guest.check_kernel()
    return status
