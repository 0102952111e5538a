# SPDX-License-Identifier: MIT
"""The size and the cost of a default scrape of a crowded Kubernetes node."""

import gzip
import re
from collections.abc import Iterator
from statistics import median_low

from bench import kubernetes
from bench.figure import Figure
from tools.guest import Guest
from tools.host import ToolError
from tools.qemu import Machine

CONTAINERS = 1000
EVENTS = (
    *("cpu-clock", "task-clock", "context-switches", "cpu-migrations"),
    *("page-faults", "minor-faults", "major-faults", "alignment-faults"),
)
SIZE_LIMIT = 5_000_000
LARGE_COUNT_DIGITS = 16  # The cycles of a month on one CPU.
RUNS = 3

CGROUP = "/sys/fs/cgroup"
PROGRAMS = ("cgperfd", "cgperf-exporter", "wget")
SAMPLE = re.compile(rb"^cgperf_events_total\{.* (\d+)$", re.MULTILINE)


def inside(program: str, arguments: str = "") -> str:
    """Runs a program in a cgroup of its own name, which is how its cost is told apart."""
    return f"echo 0 >{CGROUP}/bench/{program}/cgroup.procs && exec {program} {arguments}"


def fetch(*, compressed: bool = False) -> str:
    """Asks as Prometheus does."""
    return inside(
        "wget",
        "-q -O /tmp/scrape --header 'Accept: application/openmetrics-text'"
        f" --header 'Accept-Encoding: {'gzip' if compressed else 'identity'}'"
        " http://127.0.0.1:9958/metrics",
    )


def set_up(guest: Guest, pods: list[kubernetes.Pod]) -> bytes:
    """Returns the first scrape in which every container has its names."""
    containers = [container for pod in pods for container in pod.containers]
    kubernetes.create(guest, pods)
    guest.run("mkdir -p " + " ".join(f"{CGROUP}/bench/{program}" for program in PROGRAMS))

    daemon = guest.spawn(inside("cgperfd", f"-e {','.join(EVENTS)}"))
    guest.spawn(inside("cgperf-exporter", "--timeout 600"))
    guest.run(f"until cgperf status; do kill -0 {daemon.pid} || exit; sleep 1; done")

    # A shell passes through each container, so that each has counts.
    paths = "\n".join(container.path for container in containers)
    guest.run(f"for path in $(cat); do echo 0 >{CGROUP}$path/cgroup.procs; done", stdin=paths)

    for _ in range(20):
        guest.run("sleep 1 && " + fetch())
        body = guest.get("/tmp/scrape")
        if body.count(b',image="') == len(containers) * len(EVENTS):
            return body
    raise ToolError(f"the scrape lacks some of the containers or events\n{daemon.stderr}")


def instructions(guest: Guest, command: str) -> dict[str, int]:
    """What each program runs meanwhile, the kernel included: here 1 ns is one instruction."""
    files = " ".join(f"{CGROUP}/bench/{program}/cpu.stat" for program in PROGRAMS)
    output = guest.run(f"cat {files} && ({command}) && sleep 0.1 && cat {files}").stdout
    usec = [int(value) for value in re.findall(r"^usage_usec (\d+)", output, re.MULTILINE)]
    return {p: 1000 * (usec[len(PROGRAMS) + i] - usec[i]) for i, p in enumerate(PROGRAMS)}


def costs(guest: Guest, *, compressed: bool) -> Iterator[Figure]:
    runs = [instructions(guest, fetch(compressed=compressed)) for _ in range(RUNS)]
    parts = {program: median_low(run[program] for run in runs) for program in PROGRAMS}
    name = "gzip" if compressed else "plain"

    yield Figure(f"{name}_instructions", f"cost, {name}", sum(parts.values()), "instructions")
    for program, part in parts.items():
        key = f"{name}_instructions_{program.replace('-', '_')}"
        yield Figure(key, f"  in {program}", part, "instructions")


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
