# SPDX-License-Identifier: MIT
"""cgperfd's counts are right, or marked as missing, whatever faults the kernel has."""

import pytest

from tests.harness import CGROUP, KERNELS
from tests.kernel.table import reproduce, unfixed

PUT_BACK = ("inactive-shadow-time", "nested-cgroup-time")
INSTRUCTIONS = 400_000_000
PAGES = 3000

# QEMU does not emulate these, but each takes a counter.
FILLERS = ",".join(f"r{code:x}" for code in range(0x13, 0x1D))


def with_pmu(test):
    test = pytest.mark.guest(kernel="6.12", arch="arm64", exact=True, fresh=True)(test)
    kernels = [*KERNELS, "5.10.46", *(f"6.1-with-{name}-lockdep" for name in PUT_BACK)]
    return pytest.mark.guest(kernel=kernels, arch="arm64", exact=True, fresh=True, slow=True)(test)


def read(guest, event):
    """The counter in /p/c and in /p, after a check of all counters for sense."""
    uptime_ns = (float(guest.run("sleep 0.1; cat /proc/uptime").stdout.split()[0]) + 60) * 1e9
    cgroups = guest.json("cgperf read --json")["cgroups"]
    for counter in (c for cgroup in cgroups for c in cgroup["counters"].values()):
        assert counter["running_ns"] <= counter["enabled_ns"] <= uptime_ns * guest.machine.cpus
        # Nothing happens more than once in a nanosecond here.
        assert (counter["value"] or 0) <= counter["enabled_ns"] * 1.1
    by_path = {cgroup["path"]: cgroup["counters"][event] for cgroup in cgroups}
    return by_path["/p/c"], by_path["/p"]


def cpu_time_ns(guest):
    return int(guest.run(f"cat {CGROUP}/p/cpu.stat").stdout.split()[1]) * 1000


@with_pmu
def test_multiplexed_count_of_a_nested_cgroup(guest, figure):
    guest.daemon("-e", f"{FILLERS},instructions:u")
    # Another tool's cgroup event brings the faults of the cgroup clocks into play.
    guest.run(f"echo +pids >{CGROUP}/cgroup.subtree_control")
    guest.cgroup("p/c")
    guest.run(f"workload count -G p task-clock workload -c p/c loop {INSTRUCTIONS}")

    child, parent = read(guest, "instructions:u")
    figure("error", f"{child['value'] / INSTRUCTIONS - 1:+.2%}")
    assert child["running_ns"] < 0.8 * child["enabled_ns"]
    assert child["value"] == pytest.approx(INSTRUCTIONS, rel=0.02)
    assert child["enabled_ns"] == pytest.approx(cpu_time_ns(guest), rel=0.02)
    assert parent == child


@with_pmu
def test_event_that_never_got_a_counter_is_marked_and_recovers(guest):
    hog = guest.spawn("exec workload count -P " + ",".join(["cycles", *FILLERS.split(",")[:6]]))
    hog.write("\n")
    hog.readline()
    guest.daemon("-e", "instructions:u")
    guest.run(f"workload -c p/c loop {INSTRUCTIONS // 4}")

    for counter in read(guest, "instructions:u"):
        assert (counter["state"], counter["value"], counter["running_ns"]) == (
            "not-counted",
            None,
            0,
        )
        assert counter["enabled_ns"] == pytest.approx(cpu_time_ns(guest), rel=0.02)

    hog.stop()
    # The kernel offers a free counter at the next multiplexing tick.
    guest.run(f"sleep 0.1; workload -c p/c loop {INSTRUCTIONS // 4}")
    for counter in read(guest, "instructions:u"):
        assert counter["raw"] == pytest.approx(INSTRUCTIONS // 4, rel=0.02)
        # The first loop stays uncounted, which shows in the share.
        assert counter["value"] == pytest.approx(INSTRUCTIONS // 4, rel=0.02)
        assert counter["running_ns"] / counter["enabled_ns"] == pytest.approx(0.5, rel=0.02)


@pytest.mark.guest(kernel="6.12", arch="arm64", exact=True, fresh=True)
def test_stopped_pmu_is_not_read_as_zero(guest):
    if "pmu-left-disabled" not in unfixed("6.12"):
        pytest.skip("Debian's kernel has the fix by now")
    guest.daemon("-e", "cycles:D,instructions:uD,page-faults")
    assert reproduce(guest, "--allow-harm pmu-left-disabled")[0] == {
        "pmu-left-disabled": "affected"
    }
    guest.run(f"cgperf read; workload -c p/c loop {INSTRUCTIONS // 10}")

    for event in "cycles:D", "instructions:uD":
        for counter in read(guest, event):
            assert (counter["state"], counter["value"]) == ("not-counted", None)
    assert read(guest, "page-faults")[0]["state"] == "counted"


@pytest.mark.guest(kernel="6.12")
@pytest.mark.guest(kernel="5.10.46", arch="arm64", slow=True)
@pytest.mark.guest(kernel=[*KERNELS, *(f"6.12-with-{name}" for name in PUT_BACK)], slow=True)
def test_counts_while_the_reproducers_run(guest):
    guest.daemon("-e", "page-faults")
    reproducers = guest.spawn("exec cgperf-reproduce")
    reproducers.readline()
    usage = guest.json(f"workload churn p/c 10 {PAGES}")
    reproducers.wait(check=False)

    for counter in read(guest, "page-faults"):
        assert counter["value"] >= 10 * PAGES
        assert counter["value"] == pytest.approx(usage["page-faults"], rel=0.002)
        assert counter["running_ns"] == counter["enabled_ns"]
