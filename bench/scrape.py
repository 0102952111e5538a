# SPDX-License-Identifier: MIT
"""The size and the cost of a default scrape of a crowded Kubernetes node."""

import gzip
import re
from collections.abc import Iterator
from statistics import median_low

from bench import crowd, kubernetes
from bench.figure import Figure
from tools.guest import Guest
from tools.host import ToolError
from tools.qemu import Machine

CONTAINERS = 1000
SIZE_LIMIT = 5_000_000
LARGE_COUNT_DIGITS = 16  # The cycles of a month on one CPU.
RUNS = 3

PROGRAMS = ("cgperfd", "cgperf-exporter", "wget")
SAMPLE = re.compile(rb"^cgperf_events_total\{.* (\d+)$", re.MULTILINE)
NAMED = re.compile(rb'^cgperf_events_total\{.*,image="', re.MULTILINE)


def fetch(*, compressed: bool = False) -> str:
    return crowd.inside("wget", crowd.wget_arguments(compressed=compressed))


def set_up(guest: Guest, pods: list[kubernetes.Pod], load: crowd.Load = crowd.PLAIN) -> bytes:
    """Returns the first scrape in which every container has its names."""
    containers = [container for pod in pods for container in pod.containers]
    kubernetes.create(guest, pods)
    guest.run(crowd.start(load.events))
    guest.spawn(crowd.inside("cgperf-exporter", "--timeout 600"))
    crowd.visit(guest, (container.path for container in containers), load)

    for _ in range(20):
        guest.run("sleep 1 && " + fetch())
        body = guest.get("/tmp/scrape")
        named = NAMED.findall(body)
        if len(named) >= len(containers) * len(set(load.events) - {"cpu-wait"}):
            return body
    raise ToolError("the scrape lacks some of the containers or events")


def costs(guest: Guest, *, compressed: bool) -> Iterator[Figure]:
    runs = [
        crowd.instructions_of(guest, PROGRAMS, fetch(compressed=compressed)) for _ in range(RUNS)
    ]
    parts = {program: median_low(run[program] for run in runs) for program in PROGRAMS}
    name = "gzip" if compressed else "plain"

    yield Figure(f"{name}_instructions", f"cost, {name}", sum(parts.values()), "instructions")
    for program, part in parts.items():
        key = f"{name}_instructions_{program.replace('-', '_')}"
        yield Figure(key, f"  in {program}", part, "instructions")


def size(load: crowd.Load) -> Figure:
    with Guest(Machine(exact=True)) as guest:
        body = set_up(guest, kubernetes.make_node(CONTAINERS), load)
    return Figure("bytes", f"a scrape of {CONTAINERS:,} containers", len(body), "bytes", SIZE_LIMIT)


def measure() -> Iterator[Figure]:
    """1,000 containers in 500 pods, with 8 events."""
    pods = kubernetes.make_node(CONTAINERS)

    with Guest(Machine(exact=True)) as guest:
        body = set_up(guest, pods)
        counts = SAMPLE.findall(body)
        grown = len(body) + sum(LARGE_COUNT_DIGITS - len(count) for count in counts)
        yield Figure("series", "series of cgperf_events_total", len(counts), "series")
        yield Figure("bytes", "size, 1 CPU", len(body), "bytes", SIZE_LIMIT)
        yield Figure(
            "bytes_large_counts", "  if every count had 16 digits", grown, "bytes", SIZE_LIMIT
        )

        guest.run(fetch(compressed=True))
        packed = guest.get("/tmp/scrape")
        if len(SAMPLE.findall(gzip.decompress(packed))) != len(counts):
            raise ToolError("the compressed scrape has other series than the plain one")
        yield Figure("bytes_gzip", "  compressed", len(packed), "bytes")

        yield from costs(guest, compressed=False)
        yield from costs(guest, compressed=True)

    with Guest(Machine(cpus=4)) as guest:
        yield Figure("bytes_4_cpus", "size, 4 CPUs", len(set_up(guest, pods)), "bytes", SIZE_LIMIT)

    with Guest(Machine()) as guest:
        size = len(set_up(guest, kubernetes.make_node(CONTAINERS, sidecars=False)))
        yield Figure("bytes_1000_pods", "size, in 1,000 pods of one container", size, "bytes")
