# SPDX-License-Identifier: MIT
"""What counting adds to a context switch, beside perf's two ways of counting per cgroup."""

from collections.abc import Iterator
from statistics import median

from bench.figure import Figure
from tools import perf
from tools.guest import Guest
from tools.payload import Payload
from tools.qemu import Machine

EVENTS = "cpu-clock,page-faults,context-switches,cpu-migrations"
N_CGROUPS = 100
PARENT = "a/b/c"
ROUNDS = 2000
RUNS = 3

CASES = {"between": ("c0", "c1"), "within": ("c0", "c0")}


def commands() -> dict[str, str]:
    """Each runs /tmp/measure while it is counting."""
    cgroups = ",".join(f"{PARENT}/c{i}" for i in range(N_CGROUPS))
    stat = f"ulimit -n 4096; perf stat -a -o /dev/null -e {EVENTS} --for-each-cgroup {cgroups}"
    return {
        "nothing": "/tmp/measure",
        "cgperfd": f"cgperfd -e {EVENTS} & until cgperf status >&2; do kill -0 $! || exit;"
        " sleep 1; done; /tmp/measure; kill $!; wait",
        "bperf": f"{stat} --bpf-counters /tmp/measure",
        "cgroup_events": f"{stat} /tmp/measure",
    }


def prepare(guest: Guest) -> None:
    payload = Payload(guest.arch)
    payload.add(perf.program(guest.arch))
    guest.load(payload)

    lines = [
        f"workload pingpong {PARENT}/{a} {PARENT}/{b} {ROUNDS}"
        for _ in range(RUNS)
        for a, b in CASES.values()
    ]
    guest.put("/tmp/measure", "\n".join(["#!/bin/sh -e", *lines, ""]), 0o755)

    # Cgroup events do not open until the root's subtree_control has been written once.
    guest.run("echo +pids >/sys/fs/cgroup/cgroup.subtree_control")
    guest.run(f"workload mkdirs {PARENT} {N_CGROUPS}")


def cost(guest: Guest, command: str) -> dict[str, float]:
    # The sleep lets the kernel take the last tool's hooks out.
    values = [float(line) for line in guest.run(f"sleep 3; {command}").stdout.split()]
    return {case: median(values[i :: len(CASES)]) for i, case in enumerate(CASES)}


def measure() -> Iterator[Figure]:
    """Instructions added per switch, with 4 software events and 100 cgroups at depth 4."""
    with Guest(Machine(exact=True)) as guest:
        prepare(guest)
        costs = {tool: cost(guest, command) for tool, command in commands().items()}

    base = costs.pop("nothing")
    added = {tool: {case: c[case] - base[case] for case in CASES} for tool, c in costs.items()}
    yield Figure(
        "nothing", "a switch with nothing counting", round(base["between"]), "instructions"
    )
    for case in CASES:
        for tool, figures in added.items():
            description = f"{case} cgroups, {tool.replace('_', ' ')}"
            yield Figure(f"{case}_{tool}", description, round(figures[case]), "instructions")

    for other, limit in ("bperf", 0.30), ("cgroup_events", 0.10):
        ratio = added["cgperfd"]["between"] / added[other]["between"]
        description = f"between cgroups, cgperfd to {other.replace('_', ' ')}"
        yield Figure(f"ratio_{other}", description, ratio, "times", limit)
