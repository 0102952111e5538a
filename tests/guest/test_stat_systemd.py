# SPDX-License-Identifier: MIT
"""The cgroup that cgperf stat makes for a command, where systemd owns the tree."""

import json

import pytest

from tests.debian import PATIENCE, runtime_guest
from tests.harness import CGROUP, wait_until

pytestmark = pytest.mark.slow

STAT = "cgperf stat --json -e page-faults -- workload fault 20000"
AS_USER = "setpriv --reuid=1000 --regid=1000 --init-groups env XDG_RUNTIME_DIR=/run/user/1000"


@pytest.fixture(scope="module")
def host():
    with runtime_guest() as guest:
        guest.run("useradd -u 1000 someone; groupadd -r cgperf", timeout=PATIENCE)
        guest.daemon()
        yield guest


def counted_path(host, command):
    [cgroup] = json.loads(host.run(command, timeout=PATIENCE).stdout)["cgroups"]
    assert cgroup["counters"]["page-faults"]["value"] == pytest.approx(20000, rel=0.01)
    wait_until(lambda: host.run(f"[ -d {CGROUP}{cgroup['path']} ]", check=False).status, "clean-up")
    return cgroup["path"]


def test_root_gets_a_scope(host):
    path = counted_path(host, STAT)
    assert path.startswith("/system.slice/cgperf-stat-")
    assert host.run("cgperf stat -- sh -c 'exit 7'", check=False).status == 7
    wait_until(lambda: not host.run("systemctl --all --no-legend list-units 'cgperf-*'").stdout)


def test_root_needs_no_bus_daemon(host):
    path = counted_path(host, f"DBUS_SYSTEM_BUS_ADDRESS=unix:path=/nowhere {STAT}")
    assert path.startswith("/system.slice/cgperf-stat-")


def test_user_gets_a_scope_from_their_own_systemd(host):
    reading = host.json(f"{AS_USER} {STAT}", timeout=PATIENCE)
    assert reading["cgroups"] == []
    faults = reading["task_total"]["counters"]["page-faults"]["value"]
    assert faults == pytest.approx(20000, rel=0.01)

    refused = host.run(f"{AS_USER} cgperf stat --per-cpu -- true", check=False)
    assert refused.status == 1
    assert "nor can systemd" in refused.stderr
    assert "count an existing cgroup with -G" in refused.stderr

    host.run("systemctl start user@1000", timeout=PATIENCE)
    assert counted_path(host, f"{AS_USER} {STAT}").startswith("/user.slice/user-1000.slice/")


def test_in_a_container_with_its_own_cgroup_namespace(host):
    inside = f"mount -t tmpfs none /run/systemd; umount {CGROUP}; mount -t cgroup2 none {CGROUP}"
    command = f"workload -c box exec unshare --cgroup --mount sh -ec '{inside}; {STAT}'"
    assert counted_path(host, command).startswith("/box/cgperf-stat-")
