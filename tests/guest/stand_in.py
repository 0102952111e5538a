# SPDX-License-Identifier: MIT
"""What the tests of cgperf on the test PMU share. See "The test PMU" in docs/testing.md."""

import shlex

import pytest

from tests.guest.waiting import cpu_stat

CONF = "/etc/cgperf/cgperfd.conf"
WATCHDOG = "/proc/sys/kernel/nmi_watchdog"
DEFAULTS = ("cycles", "instructions", "cache-misses")


def on(*models, **settings):
    """Runs a test on each model; unless the settings say otherwise, in an exact guest."""

    def mark(test):
        for model in models:
            test = pytest.mark.guest(pmu=model, exact="cpus" not in settings, **settings)(test)
        return test

    return mark


def raw_events(n, first=0xE0):
    """Events that can go on any general counter, and on no fixed one."""
    return [f"r{first + i:x}" for i in range(n)]


def group(events, modifiers=""):
    return "{" + ",".join(events) + "}" + modifiers


def cpu_time(guest, cgroup):
    """In nanoseconds, from the scheduler, which knows nothing of perf."""
    return cpu_stat(guest, cgroup, "usage")


def stat_command(events, command, target="-G a", output="--json"):
    chosen = f"-e {shlex.quote(events)}" if events else ""
    return f"cgperf stat {output} {target} {chosen} -- sh -c {shlex.quote(command)}"


def stat(guest, events="", command="workload -c a spin 100"):
    """The counters of the cgroup `a` while the command runs, and its CPU time meanwhile."""
    guest.cgroup("a")
    before = cpu_time(guest, "a")
    [cgroup] = guest.json(stat_command(events, command))["cgroups"]
    return cgroup["counters"], cpu_time(guest, "a") - before


def hold(guest, events):
    """A client that keeps the events until it is stopped."""
    client = guest.spawn("exec " + stat_command(events, "echo; exec sleep 100000", "-a"))
    client.readline()
    return client


def status(guest):
    return guest.json("cgperf status --json")


def states(guest):
    """The daemon's events, by name."""
    return {event["name"]: event for event in status(guest)["events"]}


def assert_right(counters, events, pmu, ns, mix=None, *, always_on=True):
    """Each event is within 1% of what its rate gives for that time."""
    got = {name: counters[name]["value"] for name in events}
    assert got == pytest.approx({name: pmu.count(name, ns, mix) for name in events}, rel=0.01)
    if always_on:
        shares = {n: counters[n]["running_ns"] / counters[n]["enabled_ns"] for n in events}
        assert shares == dict.fromkeys(events, 1)


def share_of_another_tool(guest, n):
    """For how much of its time another program's group of n events gets to count."""
    counts = guest.json(f"workload count -t {'+'.join(raw_events(n, 0xF0))} workload spin 50")
    return counts["rf0"]["running_ns"] / counts["rf0"]["enabled_ns"]
