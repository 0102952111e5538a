# SPDX-License-Identifier: MIT
"""What counting adds to a context switch, beside perf's two ways of counting per cgroup."""

from collections.abc import Iterator, Sequence
from statistics import median

from bench.contenders import CASES, TITLES, Results, Setup, compare
from bench.figure import Figure
from bench.place import ExactGuest, Place, exact_guest

MAIN = ("empty", "floor", "cgperfd", "bperf", "cgroup_events")

# QEMU's Arm PMU has few events, but the kernel reads them all in the same way.
ARM_GROUP = "{cycles,instructions,cycles:u,instructions:u}"
HOST_GROUP = "{cycles,instructions,branches,branch-misses}"

NAPS = 4000


def pingpong(place: Place, cgroups: Sequence[str]) -> float:
    """Many processes are slow to start, so they run once, for longer."""
    n = len(cgroups)
    switches, runs = (place.switches, 3) if n == 2 else (10 * place.switches, 1)
    command = f"workload -p 0 pingpong {' '.join(cgroups)} {switches // n}"
    return median(map(float, place.run(" && ".join([command] * runs)).split()))


def napping(place: ExactGuest, cgroup: str) -> float:
    """Half a nap. The clock cannot time this, since it runs on while the CPU sleeps."""

    def instructions(naps: int) -> int:
        before = place.instructions()
        place.run(f"workload -c {cgroup} bursts {naps} 1 20")
        return place.instructions() - before

    return (min(map(instructions, [NAPS] * 3)) - min(map(instructions, [0] * 3))) / (2 * NAPS)


def costs(place: Place, setup: Setup, names: Sequence[str], cases: Sequence[str]) -> Results:
    first = setup.leaves[0]

    def cost(case: str) -> float:
        if case == "idle" and isinstance(place, ExactGuest):
            return napping(place, first)
        return pingpong(place, {"between": setup.leaves[: setup.busy], "within": [first] * 2}[case])

    return compare(place, setup, names, lambda: {case: cost(case) for case in cases})


def added(place: Place, results: Results, name: str, case: str, label: str = "") -> Figure:
    """The label stands in for the case's name."""
    value = results.added(name, case)
    return Figure(
        f"{label or case}_{name}".replace(" ", "_"),
        f"{label or CASES[case]}, {TITLES[name]}",
        None if value is None else round(value),
        place.unit,
        reason=results.failures.get(name),
    )


def ratio(place: Place, results: Results, other: str, case: str, limit: float | None) -> Figure:
    """Targets are set in instructions, and do not apply to a host's nanoseconds."""
    ours, theirs = results.added("cgperfd", case) or 0, results.added(other, case)
    return Figure(
        f"ratio_{other}" if case == "between" else f"{case}_ratio_{other}",
        f"{CASES[case]}, cgperfd to {TITLES[other]}",
        ours / theirs if theirs and theirs > 0 else None,
        "times",
        limit if isinstance(place, ExactGuest) else None,
        results.failures.get(other, None if theirs and theirs > 0 else "lost in the noise"),
    )


def break_even(results: Results) -> Iterator[Figure]:
    """Where bperf is the cheaper within a cgroup, it is the cheaper overall below this share."""
    if "bperf" in results.failures:
        return
    loss, gain = (
        sign * (results.values["cgperfd", case] - results.values["bperf", case])
        for sign, case in ((1, "within"), (-1, "between"))
    )
    if gain > 0:
        description = "share of switches between cgroups from which cgperfd beats bperf"
        yield Figure("break_even", description, 100 * max(loss, 0) / (max(loss, 0) + gain), "%")


def software_on(place: Place) -> Iterator[Figure]:
    names = ("bare", *MAIN, "leaf_bperf", "leaf_cgroup_events")
    cases = [case for case in CASES if case != "idle" or isinstance(place, ExactGuest)]
    results = costs(place, Setup(), names, cases)

    base = round(results.values["nothing", "between"])
    yield Figure("nothing", "a switch with nothing counting", base, place.unit)
    yield from (added(place, results, name, case) for case in cases for name in names)
    for other, limit in ("bperf", 0.30), ("cgroup_events", 0.10), ("floor", 1.2):
        yield ratio(place, results, other, "between", limit)
    for other in "leaf_bperf", "leaf_cgroup_events":
        yield ratio(place, results, other, "between", None)
    yield ratio(place, results, "empty", "within", 1.2)
    yield ratio(place, results, "bare", "within", None)
    yield from break_even(results)


def hardware_on(place: Place, group: str = HOST_GROUP) -> Iterator[Figure]:
    if not place.run("ls /sys/bus/event_source/devices | grep -E '^(cpu|armv)' || :"):
        yield Figure("ratio_bperf", "every figure", None, "times", reason="there is no PMU")
        return

    results = costs(place, Setup(events=group), MAIN, ["between", "within"])
    yield from (added(place, results, n, case) for case in ("between", "within") for n in MAIN)
    for other, limit in ("bperf", 0.40), ("cgroup_events", None), ("floor", None):
        yield ratio(place, results, other, "between", limit)
    yield from break_even(results)


def software() -> Iterator[Figure]:
    """What is added to a switch, with 4 software events and 100 cgroups at depth 4."""
    with exact_guest() as place:
        yield from software_on(place)


def hardware() -> Iterator[Figure]:
    """The same with a group of 4 hardware events; in a guest, on arm64."""
    with exact_guest("arm64") as place:
        yield from hardware_on(place, ARM_GROUP)
