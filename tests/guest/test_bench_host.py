# SPDX-License-Identifier: MIT
"""./run bench --host, with a guest for the host."""

import json

import pytest

from tests.guest.python import install_script
from tests.harness import CGROUP
from tools.arch import NATIVE
from tools.host import ROOT

SCRIPT = f"""
import sys
sys.path.insert(0, {str(ROOT)!r})
from bench import __main__ as bench, place

place.Host.rounds, place.Host.switches = 1, 400
place.host = lambda: place.Host([])
if __name__ == "__main__":
    sys.exit(bench.main(sys.argv[1:]))
"""


@pytest.mark.guest(arch=NATIVE.name, kernel="6.12", cpus=1, fresh=True, slow=True)
def test_host_gives_nanoseconds_and_leaves_nothing(guest, tmp_path):
    (tmp_path / "bench-host.py").write_text(SCRIPT)
    bench = install_script(guest, tmp_path / "bench-host.py")
    guest.install("perf")
    guest.run(f"echo +pids >{CGROUP}/cgroup.subtree_control; mkdir {CGROUP}/theirs")
    files = guest.run("ls /tmp").stdout

    results = json.loads(guest.run(f"{bench} --host --json switch hardware", timeout=1800).stdout)

    figures = results["switch"]
    assert figures["nothing"]["value"] > 0
    for name in "floor", "cgperfd", "cgroup_events":
        assert figures[f"between_{name}"]["unit"] == "ns"
        assert figures[f"between_{name}"]["value"] is not None
    # On a kernel that refuses its helper, bperf does not load.
    assert (figures["between_bperf"]["value"] is None) == bool(figures["between_bperf"]["reason"])
    assert all(figure["limit"] is None for figure in figures.values())
    if NATIVE.name == "x86_64":
        assert results["hardware"]["ratio_bperf"]["reason"] == "there is no PMU"

    assert guest.run(f"cd {CGROUP}; ls -d */").stdout == "theirs/\n"
    assert guest.run("pidof cgperfd perf bench-hook; ls /tmp", check=False).stdout == files
