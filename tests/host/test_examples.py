# SPDX-License-Identifier: MIT
"""The programs in examples/, against the fake daemon."""

import os
import subprocess

import pytest

from tests.host.fake_daemon import load
from tools.host import ROOT

EXAMPLES = ROOT / "examples"


@pytest.fixture
def run(build_dir, fake):
    environment = {
        "CGPERF_SOCKET": fake.path,
        "LD_LIBRARY_PATH": build_dir / "lib",
        "PATH": f"{build_dir}/cli:{os.environ['PATH']}",
    }

    def run(*argv):
        result = subprocess.run(argv, env=environment, capture_output=True, text=True, check=False)
        return result.returncode, result.stdout + result.stderr

    return run


def test_c(run, build_dir, fake, tmp_path):
    compile_ = (
        'clang -Wall -Wextra -Werror -fsanitize=address,undefined -o ipc "$2/examples/ipc.c"'
        ' $(PKG_CONFIG_PATH="$1/meson-uninstalled" pkg-config --cflags --libs libcgperf)'
        ' -I "$2/include"'
    )
    subprocess.run(["sh", "-c", compile_, "sh", build_dir, ROOT], cwd=tmp_path, check=True)
    ipc = tmp_path / "ipc"

    assert run(ipc, "cron.service", "user.slice") == (0, "2.00 /user.slice\n")
    assert run(ipc, "nope") == (1, "no cgroup, container or unit is called nope\n")
    fake.add_cgroup("/a\x1b[2J", rates=load(1))
    fake.unsupported["cycles"] = "no PMU"
    assert run(ipc, "/a\x1b[2J") == (0, "<not supported> /a?[2J\n")


def test_python(run, fake):
    fake.events, fake.shares["cycles"] = ["page-faults", "cycles"], 0
    fake.add_cgroup("/a\x1b", counts={"cpu-clock": 1, "page-faults": 1234})
    status, output = run(EXAMPLES / "totals.py", "a\x1b")
    assert status == 0
    assert output.split() == [r"'/a\x1b'", "1234", "page-faults", "not-counted", "cycles"]
    assert run(EXAMPLES / "totals.py", "x") == (1, "no cgroup, container or unit is called x\n")


def test_shell(run):
    status, output = run(EXAMPLES / "busiest.sh", "page-faults")
    assert status == 0
    assert output.splitlines()[:3] == ['900\t"db"', '450\t"web"', '90\t"backup.service"']
    assert run(EXAMPLES / "busiest.sh", "nope")[0] == 1
