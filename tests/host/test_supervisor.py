# SPDX-License-Identifier: MIT
"""The private daemon of ./run, with shell scripts standing in for cgperfd and cgperf."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import wait_until
from tools.host import ROOT

DAEMON = 'echo starting >&2; sleep 0.1; echo $$ >"$2.new"; mv "$2.new" "$2"; exec sleep 1000'
CLIENT = """
case $1 in
status) test -e "$CGPERF_SOCKET" ;;
stat) cat "$CGPERF_SOCKET"; echo table >&2; exit 7 ;;
top) echo "$$ $(cat "$CGPERF_SOCKET")"; exec sleep 1000 ;;
esac
"""


@pytest.fixture
def start(tmp_path):
    def start(*argv, daemon=DAEMON):
        for name, body in (("cgperfd", daemon), ("cgperf", CLIENT)):
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / name).chmod(0o755)
        return subprocess.Popen(
            [sys.executable, ROOT / "tools/supervisor.py", "./cgperfd", "./cgperf", *argv],
            cwd=tmp_path,
            env={**os.environ, "TMPDIR": str(tmp_path)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        )

    return start


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{int(pid)}/stat").read_text()
    except OSError:
        return False


def test_client_gives_the_output_and_status(start, tmp_path):
    process = start("stat")
    daemon, stderr = process.communicate()
    assert (process.returncode, stderr) == (7, "table\n")
    assert not is_running(daemon)
    assert not list(tmp_path.glob("cgperf-*"))


def test_table_goes_to_standard_output(start):
    stdout, stderr = start("--table", "stat").communicate()
    assert (stdout.splitlines()[-1], stderr) == ("table", "")


def test_daemon_that_cannot_start_is_heard(start):
    process = start("stat", daemon="echo cgperfd: no BTF >&2; exit 1")
    assert process.communicate() == ("", "cgperfd: no BTF\n")
    assert process.returncode == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_stops_everything_first(start, tmp_path, number):
    with start("top") as process:
        client, daemon = process.stdout.readline().split()
        process.send_signal(number)
        assert process.wait() == 128 + number
    assert not is_running(client) and not is_running(daemon)
    assert not list(tmp_path.glob("cgperf-*"))


def test_even_a_kill_leaves_nothing_running(start):
    with start("top") as process:
        client, daemon = process.stdout.readline().split()
        process.kill()
    wait_until(lambda: not is_running(client) and not is_running(daemon), timeout=30)
