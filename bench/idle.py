# SPDX-License-Identifier: MIT
"""What the daemon takes while it has no client."""

from collections.abc import Iterator

from bench import crowd, kubernetes
from bench.figure import Figure
from tools.guest import Guest
from tools.qemu import Machine

CGROUPS = 1000
SECONDS = 44  # Whole periods of the daemon's slowest flush.
LIMIT = 10**6  # 0.1% of an exact guest's CPU.

# The Arm driver ignores the high bits, so these are eight events for its six general counters.
MULTIPLEXED = [f"r{i:x}0008" for i in range(1, 9)]


def costs(machine: Machine, events: list[str], steps: list[int]) -> Iterator[tuple[int, int]]:
    """For each number of cgroups that run, the daemon's instructions a second."""
    with Guest(machine) as guest:
        pods = crowd.make_pods(CGROUPS)
        kubernetes.create(guest, pods)
        guest.run(f"{crowd.SETTLE}; {crowd.start(events)}")
        paths = crowd.leaves(pods)
        crowd.visit(guest, paths)

        for before, running in zip([0, *steps], steps, strict=False):
            # Each wakes twice a second on average, and at least once.
            guest.run(
                "for path in $(cat); do seed=$((seed + 1));"
                " workload -c $path bursts 1000000 100 1000000 $seed >/dev/null 2>&1 & done;"
                + crowd.SETTLE,
                stdin="\n".join(paths[before:running]),
            )
            total = crowd.instructions_of(guest, ["cgperfd"], f"sleep {SECONDS}")["cgperfd"]
            yield running, total // SECONDS


def measure() -> Iterator[Figure]:
    """1,000 cgroups, 750 of them containers, with 8 events and no client."""
    unit = "instructions/s"
    for running, cost in costs(Machine(exact=True), list(crowd.EVENTS), [0, 100, 750]):
        yield Figure(f"running_{running}", f"{running} run each second", cost, unit, LIMIT)

    for running, cost in costs(Machine(arch="arm64", exact=True), MULTIPLEXED, [100]):
        description = f"{running} run each second, multiplexed"
        yield Figure(f"multiplexed_{running}", description, cost, unit, LIMIT)
