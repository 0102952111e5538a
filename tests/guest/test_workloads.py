# SPDX-License-Identifier: MIT
"""The workloads do what they claim, as the kernel's own counters see it."""

import json

import pytest
from pytest import approx

from tests.harness import CGROUP

pytestmark = pytest.mark.guest(arch="arm64", exact=True)


def count(guest, event, command, scope="-t"):
    return guest.json(f"workload count {scope} {event} {command}")[event]["raw"]


def test_loop(guest):
    """Pinned, since the kernel closes the events of an earlier test's daemon only after a while."""
    short, long = (
        count(guest, "instructions:u", f"workload loop {n}", "-t -P")
        for n in (100_000_000, 300_000_042)
    )
    assert long - short == approx(200_000_042, abs=2000)


def test_bursts(guest):
    few, many = (
        count(guest, "instructions:u", f"workload bursts {n} 1000000 5000") for n in (10, 110)
    )
    assert many - few == approx(100_000_000, rel=0.001)


@pytest.mark.parametrize(
    ("command", "cgroup"),
    [
        ("-c a/b fault 5000", "a/b"),
        ("move-fault a 5000", "a"),
        ("clone-into a 5000", "a"),
        ("-c a threads a/x 5000 a/y 1000", "a/x"),
    ],
)
def test_faults_land_in_the_cgroup(guest, command, cgroup):
    # Cgroup events work only once the root's controllers have been set.
    guest.run(
        f"cd {CGROUP}; echo +pids >cgroup.subtree_control; echo -pids >cgroup.subtree_control"
    )
    faults = count(guest, "page-faults", f"workload {command}", f"-G {cgroup}")
    assert faults == approx(5000, abs=30)


def test_churn_reports_its_jobs_and_leaves_no_cgroup(guest):
    assert guest.json("workload churn p 20 100")["page-faults"] == approx(2000, abs=20 * 15)
    guest.run("workload mkdirs p 3")
    assert guest.run(f"cd {CGROUP}/p; echo */").stdout == "c0/ c1/ c2/\n"


def test_shuttle_agrees_with_cpu_stat(guest):
    spinner = guest.spawn("workload -r spin")
    spinner.readline()
    stays = guest.json(f"workload -f shuttle {spinner.pid} a b 5 200")
    for cgroup, ns in zip("ab", stays, strict=True):
        used = int(guest.run(f"head -n1 {CGROUP}/{cgroup}/cpu.stat").stdout.split()[1])
        assert used * 1000 == approx(ns, rel=0.02)


def test_count_reads_at_each_line(guest):
    counter = guest.spawn("workload count page-faults")
    readings = []
    for _ in range(2):
        guest.run("workload fault 5000")
        counter.write("\n")
        readings.append(json.loads(counter.readline())["page-faults"]["raw"])
    assert readings[1] - readings[0] == approx(5000, abs=300)
