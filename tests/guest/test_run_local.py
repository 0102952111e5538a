# SPDX-License-Identifier: MIT
"""What plain ./run does once it has built: here with the real programs, but in a guest."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.guest.python import install_script
from tools import local
from tools.arch import NATIVE
from tools.host import ROOT

pytestmark = pytest.mark.guest(arch=NATIVE.name)


@pytest.fixture
def run(guest):
    """The command that stands for ./run."""
    guest.add(Path(shutil.which("setpriv")))
    return install_script(guest, ROOT / "tools/supervisor.py") + " cgperfd cgperf"


def assert_nothing_is_left(guest):
    assert guest.run("pidof cgperfd cgperf; ls /tmp /run | grep cgperf", check=False).stdout == ""


def test_table_of_live_counts(guest, run):
    guest.spawn("workload -c busy -r spin").readline()
    result = guest.run(f"{run} --table {shlex.join(local.TABLE)}")
    assert "cpu-clock" in result.stdout
    assert re.search(r"(?m)^ *[1-9].*\bbusy$", result.stdout), result.stdout
    assert result.stderr == ""
    assert_nothing_is_left(guest)


def test_ctrl_c_on_a_terminal(guest, run):
    stat = guest.spawn(f"exec {run} stat -G / -I 100 --json", terminal=(24, 80))
    assert "cpu-clock" in stat.readline()
    stat.write("\x03")
    assert stat.wait(check=False).status in (0, 130)
    assert_nothing_is_left(guest)
