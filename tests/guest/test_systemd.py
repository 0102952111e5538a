# SPDX-License-Identifier: MIT
"""The shipped units, under Debian's systemd."""

import re
from pathlib import Path

import pytest

from tests.debian import PATIENCE, runtime_guest
from tests.harness import CGROUP, wait_until

pytestmark = pytest.mark.slow

UNITS = Path(__file__).parents[2] / "deploy/systemd"


@pytest.fixture(scope="module")
def host():
    with runtime_guest() as guest:
        for path in UNITS.glob("cgperf*"):
            text = (
                path.read_text().replace("@bindir@", "/usr/bin").replace("@sbindir@", "/usr/sbin")
            )
            directory = "sysusers.d" if path.suffix == ".conf" else "systemd/system"
            guest.put(f"/usr/lib/{directory}/{path.name.removesuffix('.in')}", text)
        guest.run(
            "systemd-sysusers && systemctl enable --now cgperfd.service cgperf-exporter.socket"
            " || { journalctl -u cgperfd >&2; exit 1; }",
            timeout=PATIENCE,
        )
        yield guest


def faults(host, target):
    [cgroup] = host.json(f"cgperf read {target} --json")["cgroups"]
    return cgroup["counters"]["page-faults"]["value"]


def test_units_are_sound_and_confined(host, figure):
    assert host.run("systemd-analyze verify cgperfd.service cgperf-exporter.service").stderr == ""
    for unit, limit in ("cgperfd", 2.5), ("cgperf-exporter", 1.5):
        report = host.run(f"systemd-analyze security {unit}").stdout
        exposure = float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1])
        figure(f"exposure of {unit}", exposure)
        assert exposure <= limit


def test_totals_outlive_the_daemon_but_not_a_stop(host):
    host.run("systemctl start cgperfd; workload -c p/first fault 1000")
    for done, command in enumerate(["kill -s KILL", "restart", "reload"], 2):
        host.run(f"systemctl {command} cgperfd; workload -c p/job fault 1000; rmdir {CGROUP}/p/job")
        wait_until(lambda: host.run("cgperf status", check=False).status == 0, "the daemon")
        assert faults(host, "p") == pytest.approx(1000 * done, abs=10 * done)

    page = host.run("busybox wget -qO- 127.0.0.1:9958/metrics").stdout
    assert "\ncgperf_up 1\n" in page
    assert 'cgroup="/p"' in page

    stored = "systemctl show -P NFileDescriptorStore cgperfd"
    assert int(host.run(stored).stdout) > 0
    host.run("systemctl stop cgperfd")
    assert int(host.run(stored).stdout) == 0
    assert faults(host, "p") == 0
