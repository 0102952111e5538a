# SPDX-License-Identifier: MIT
"""
supervisor.py CGPERFD CGPERF [--table] ARGS: runs cgperf while a private daemon runs. With --table,
cgperf's standard error, where `stat` writes, becomes standard output.

This is run as root, so it imports nothing else from the checkout and writes nothing there.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FATAL = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
SIGNALS = {*FATAL, signal.SIGCHLD}
SI_KERNEL = 0x80
START_TIMEOUT = 120
STOP_TIMEOUT = 10

# Covers the signals that cannot be caught, and any others that are not.
TIED = ("setpriv", "--pdeathsig", "TERM")

Child = subprocess.Popen[bytes]


def unblock_signals() -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)


def start(*argv: str, stderr: int | None = None, detached: bool = False) -> Child:
    """A detached child has no input or output, and is spared the terminal's Ctrl-C."""
    return subprocess.Popen(
        [*TIED, *argv],
        stdin=subprocess.DEVNULL if detached else None,
        stdout=subprocess.DEVNULL if detached else None,
        stderr=stderr,
        start_new_session=detached,
        preexec_fn=unblock_signals,  # noqa: PLW1509 - there are no threads
    )


def stop(child: Child) -> None:
    child.terminate()
    try:
        child.wait(STOP_TIMEOUT)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


def pause() -> None:
    if (info := signal.sigtimedwait(FATAL, 0.02)) is not None:
        raise SystemExit(128 + info.si_signo)


def await_daemon(daemon: Child, cgperf: str) -> bool:
    deadline = time.monotonic() + START_TIMEOUT
    probe = None
    try:
        while daemon.poll() is None and time.monotonic() < deadline:
            if probe and probe.poll() == 0:
                return True
            if not probe or probe.returncode is not None:
                probe = start(cgperf, "status", stderr=subprocess.DEVNULL, detached=True)
            pause()
    finally:
        if probe:
            stop(probe)
    return False


def await_client(client: Child) -> int:
    while (status := client.poll()) is None:
        info = signal.sigwaitinfo(SIGNALS)
        # What the terminal sends has reached the client already, except perhaps its hangup.
        if info.si_signo in FATAL and (info.si_code != SI_KERNEL or info.si_signo == signal.SIGHUP):
            client.send_signal(info.si_signo)
    return status if status >= 0 else 128 - status


def main(cgperfd: str, cgperf: str, *argv: str) -> int:
    stderr = None
    if argv[0] == "--table":
        stderr, argv = sys.stdout.fileno(), argv[1:]

    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    with tempfile.TemporaryDirectory(prefix="cgperf-") as directory:
        socket = os.environ["CGPERF_SOCKET"] = f"{directory}/socket"
        log = Path(directory, "log")
        with log.open("wb") as file:
            daemon = start(cgperfd, "--socket", socket, stderr=file.fileno(), detached=True)
        try:
            started = await_daemon(daemon, cgperf)
            status = await_client(start(cgperf, *argv, stderr=stderr)) if started else 1
            if not started or daemon.poll() is not None:
                complaint = log.read_text(errors="replace") or "run: cgperfd did not answer\n"
                sys.stderr.write(complaint)
                return status or 1
            return status
        finally:
            stop(daemon)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
