# SPDX-License-Identifier: MIT
"""What the daemon takes while it has no client."""

from collections.abc import Iterator

from bench import crowd, kubernetes
from bench.figure import Figure
from bench.place import Run
from tools.guest import Guest
from tools.qemu import Machine

CGROUPS = 1000
SECONDS = 44  # Whole periods of the daemon's slowest flush.
LIMIT = 10**6  # 0.1% of an exact guest's CPU.
UNIT = "instructions/s"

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
    for running, cost in costs(Machine(exact=True), list(crowd.EVENTS), [0, 100, 750]):
        yield Figure(f"running_{running}", f"{running} run each second", cost, UNIT, LIMIT)
    for running, cost in costs(Machine(exact=True), list(crowd.WAITING.events), [750]):
        yield Figure(f"waiting_{running}", "  with cpu-wait among the events", cost, UNIT, LIMIT)


def multiplexed(run: Run) -> Iterator[Figure]:
    """The same with 8 hardware events that take turns; on arm64."""
    machine = Machine(run.kernel, "arm64", exact=True)
    for running, cost in costs(machine, MULTIPLEXED, [750] if run.quick else [100, 750]):
        yield Figure(f"running_{running}", f"{running} run each second", cost, UNIT, LIMIT)
