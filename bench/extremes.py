# SPDX-License-Identifier: MIT
"""A switch at the extremes: one event or none, one cgroup or a thousand busy ones."""

from collections.abc import Iterator
from dataclasses import replace

from bench.contenders import SOFTWARE, Setup
from bench.figure import Figure
from bench.place import Run, exact_guest
from bench.switch import added, costs, over_empty, ratio

BUSY = 1000


def one(run: Run) -> Iterator[Figure]:
    """What one hardware event adds to a switch, beside the floor; on arm64."""
    names = ("cgperfd", "floor")
    with exact_guest("arm64", run.kernel, with_perf=False) as place:
        results = costs(place, Setup("instructions", cgroups=10), names, ["between"])
    yield from (added(place, results, name, "between") for name in names)
    yield ratio(place, results, "floor", "between", 1.3)


def within(run: Run) -> Iterator[Figure]:
    """What is added to a switch within a cgroup, without cpu-wait or context-switches."""
    names = ("cgperfd", "empty")
    with exact_guest(kernel=run.kernel, with_perf=False) as place:
        setup = Setup(SOFTWARE.replace("context-switches,", ""))
        results = costs(place, setup, names, ["within"])
    yield from (added(place, results, name, "within") for name in names)
    yield over_empty(place, results)


def busy(run: Run) -> Iterator[Figure]:
    """What is added to a switch when 1,000 cgroups are all busy on one CPU."""
    with exact_guest(kernel=run.kernel, with_perf=False) as place:
        few, many = (
            added(place, results, "cgperfd", "between", f"busy {n}")
            for n in (2, BUSY)
            for results in [costs(place, Setup(cgroups=BUSY, busy=n), ["cgperfd"], ["between"])]
        )
    yield from (few, many)
    growth = 100 * (many.value / few.value - 1) if many.value and few.value else None
    yield Figure("growth", f"{BUSY:,} over two", growth, "%", 10)


def nothing(run: Run) -> Iterator[Figure]:
    """What a daemon adds to a switch while it has no event and no client."""
    with exact_guest(kernel=run.kernel, with_perf=False) as place:
        results = costs(place, Setup(), ["no_events"], ["between"])
    yield replace(added(place, results, "no_events", "between"), limit=0)
