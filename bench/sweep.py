# SPDX-License-Identifier: MIT
"""How the cost of a switch between cgroups changes with depth, cgroups, clients and events."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from bench.contenders import SOFTWARE, Setup
from bench.figure import Figure
from bench.place import ExactGuest, Place, exact_guest
from bench.switch import added, costs

PEERS = ("bperf", "cgroup_events")
COUNTS = (1, 4, 8, 32)

# perf's start-up takes time that grows faster than this number.
MOST_CGROUPS_FOR_PERF = 1000

# The first four are those of the other benchmarks. No two are the same to cgperfd.
OTHER_SOFTWARE = ("minor-faults", "major-faults", "alignment-faults", "emulation-faults")
SOFTWARE_EVENTS = [
    *SOFTWARE.split(","),
    *OTHER_SOFTWARE,
    *(f"{name}:{mode}" for mode, name in product(("u", "k", "h", "uh", "kh"), OTHER_SOFTWARE)),
    *(f"page-faults:{mode}" for mode in ("u", "k", "h", "uh")),
]

# Arm's codes for what QEMU has: instructions, cycles, software increments and stalls.
ARM_EVENTS = [
    f"r{code}{mode}"
    for mode in ("", ":u", ":k", ":uh", ":kh", ":h", ":uk")
    for code in ("08", "11", "00", "23", "24")
]


def sweep(place: Place, label: str, setups: Mapping[int, Setup], *others: str) -> list[Figure]:
    """The label has {} for the number."""
    figures = []
    for number, setup in setups.items():
        names = ["cgperfd", *(others if setup.cgroups <= MOST_CGROUPS_FOR_PERF else ())]
        results = costs(place, setup, names, ["between"])
        figures += [added(place, results, name, "between", label.format(number)) for name in names]
    return figures


def with_spread(place: Place, what: str, figures: Sequence[Figure]) -> Iterator[Figure]:
    ours = [figure.value or 0 for figure in figures if figure.name.endswith("_cgperfd")]
    yield from figures
    if isinstance(place, ExactGuest):
        description = f"cgperfd's highest cost to its lowest, over {what}"
        yield Figure(f"spread_{what}", description, max(ours) / min(ours), "times", 1.05)


def growth_on(place: Place) -> Iterator[Figure]:
    depths = {n: Setup(depth=n) for n in (1, 4, 10, 32)}
    yield from with_spread(place, "depths", sweep(place, "depth {}", depths, *PEERS))
    sizes = {n: Setup(cgroups=n) for n in (10, 100, 1000, 10_000)}
    yield from with_spread(place, "cgroups", sweep(place, "cgroups {}", sizes, *PEERS))
    clients = {n: Setup(clients=n) for n in (1, 100)}
    yield from with_spread(place, "clients", sweep(place, "clients {}", clients))
    yield from sweep(place, "busy {}", {n: Setup(cgroups=n, busy=n) for n in (100, 1000)})


def event_lists(events: Sequence[str], group_size: int) -> dict[int, Setup]:
    """Ten cgroups cost the same as a hundred, and perf opens their events sooner."""

    def spell(n: int) -> str:
        groups = [",".join(events[:n][i : i + group_size]) for i in range(0, n, group_size)]
        return ",".join(f"{{{group}}}" if "," in group else group for group in groups)

    return {n: Setup(spell(n), cgroups=10) for n in COUNTS if n > 1 or group_size == 1}


def software_events_on(place: Place) -> Iterator[Figure]:
    for label, size in ("software {}", 1), ("software {} grouped", max(COUNTS)):
        yield from sweep(place, label, event_lists(SOFTWARE_EVENTS, size), "floor", *PEERS)


def growth() -> Iterator[Figure]:
    """What is added to a switch between cgroups as depth, cgroups and clients grow."""
    with exact_guest() as place:
        yield from growth_on(place)


def events() -> Iterator[Figure]:
    """The same for 1 to 32 events, alone and in groups; in a guest, hardware ones too."""
    with exact_guest() as place:
        yield from software_events_on(place)
    with exact_guest("arm64") as place:
        for label, size in ("hardware {}", 1), ("hardware {} grouped", 4):
            yield from sweep(place, label, event_lists(ARM_EVENTS, size), "floor", *PEERS)
