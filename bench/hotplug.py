# SPDX-License-Identifier: MIT
"""How soon a CPU that comes back online is counted again."""

import re
from collections.abc import Iterator
from statistics import median

from bench.figure import Figure
from tools.guest import Guest
from tools.qemu import Machine

ROUNDS = 20
LIMIT_MS = 100
ONLINE = "/sys/devices/system/cpu/cpu1/online"


def uncounted_ms(guest: Guest, cgroup: str) -> float:
    """A task starts on the CPU as soon as it can. cpu.stat has all its time; what do we lack?"""
    guest.run(f"echo 0 >{ONLINE}; echo 1 >{ONLINE}; exec workload -p 1 -c {cgroup} spin 300")
    [usec] = re.findall(
        r"usage_usec (\d+)", guest.get(f"/sys/fs/cgroup/{cgroup}/cpu.stat").decode()
    )
    [reading] = guest.json(f"cgperf read {cgroup} --json")["cgroups"]
    return max(0.0, int(usec) / 1e3 - int(reading["counters"]["cpu-clock"]["value"]) / 1e6)


def measure() -> Iterator[Figure]:
    """One of two CPUs goes offline and returns 20 times, under load."""
    with Guest(Machine()) as guest:
        daemon = guest.spawn("cgperfd")
        guest.run(f"until cgperf status; do kill -0 {daemon.pid} || exit; sleep 1; done")
        guest.spawn("workload -c load spin")
        gaps = [uncounted_ms(guest, f"round{i}") for i in range(ROUNDS)]

    yield Figure("median_ms", "time uncounted, median", median(gaps), "ms")
    yield Figure("worst_ms", "time uncounted, worst", max(gaps), "ms", LIMIT_MS)
