# SPDX-License-Identifier: MIT
"""What cpu-wait costs: at a switch, and on a machine with very many cgroups."""

from collections.abc import Iterator
from dataclasses import replace

from bench import crowd, memory, scale, scrape
from bench.contenders import CASES, SOFTWARE, WAIT, Setup
from bench.figure import Figure
from bench.place import Run, exact_guest
from bench.switch import added, costs, ratio

NAMES = ("only_wait", "cgperfd", "without_wait", "runqlat")
LIMIT = 0.20  # Times what runqlat adds.


def switch(run: Run) -> Iterator[Figure]:
    """What cpu-wait adds to a switch, alone and to 4 software events, beside runqlat."""
    cases = ["between"] if run.quick else ["between", "within"]
    with exact_guest(kernel=run.kernel, with_perf=False) as place:
        place.install("libbpf-tools")
        results = costs(place, Setup(f"{SOFTWARE},{WAIT}"), NAMES, cases)

    for case in cases:
        yield from (added(place, results, name, case) for name in NAMES)
        yield ratio(place, results, "runqlat", case, None, name="only_wait")

        extra = results.values["cgperfd", case] - results.values["without_wait", case]
        theirs = results.added("runqlat", case)
        yield Figure(
            f"{case}_extra_ratio_runqlat",
            f"{CASES[case]}, what it adds to the other events, to runqlat",
            extra / theirs if theirs else None,
            "times",
            LIMIT,
            results.failures.get("runqlat"),
        )


def at_scale() -> Iterator[Figure]:
    """The memory and scrape targets with cpu-wait, after every cgroup has waited for 19 others."""
    for figure in memory.measure(crowd.WAITING):
        yield replace(figure, name=f"memory_{figure.name}")
    found = scale.costs(scale.MANY, crowd.WAITING)
    for name, (description, limit) in scale.COSTS.items():
        if limit:
            yield Figure(name, description, found[name], "instructions", limit)
    yield scrape.size(crowd.WAITING)
