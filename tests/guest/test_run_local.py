# SPDX-License-Identifier: MIT
"""What plain ./run does once it has built: here with the real programs, but in a guest."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tools import local
from tools.arch import NATIVE
from tools.host import ROOT, call
from tools.payload import Payload

pytestmark = pytest.mark.guest(arch=NATIVE.name)

PYTHON = Path(sys.executable).resolve()
SUPERVISOR = ROOT / "tools/supervisor.py"
LIST_MODULES = """
import runpy, sys
runpy.run_path(sys.argv[1])
for module in list(sys.modules.values()):
    print(getattr(module, "__file__", None) or "")
"""


@pytest.fixture
def run(guest):
    """The command that stands for ./run, in a guest that has just enough Python for it."""
    payload = Payload(NATIVE)
    for name in call(PYTHON, "-IS", "-c", LIST_MODULES, SUPERVISOR).split():
        if Path(name).is_file():
            payload.add(Path(name), name)
    payload.add(PYTHON, str(PYTHON))
    payload.add(Path(shutil.which("setpriv")))
    payload.add(SUPERVISOR, "/opt/supervisor.py")
    guest.load(payload)
    return f"{PYTHON} -IS /opt/supervisor.py cgperfd cgperf"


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
