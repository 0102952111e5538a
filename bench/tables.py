# SPDX-License-Identifier: MIT
"""What perf's tables of vendor events and metrics add to the daemon's start and memory."""

import re
from collections.abc import Iterator

from bench import crowd
from bench.figure import Figure
from tools.guest import Guest
from tools.qemu import Machine

# Cascade Lake has the largest tables.
SAPPHIRE_RAPIDS, CASCADE_LAKE = "GenuineIntel-6-8F-8", "GenuineIntel-6-55-7"
CASES = {
    "defaults": ("Sapphire Rapids, the defaults", SAPPHIRE_RAPIDS, ""),
    "topdown": ("Sapphire Rapids, Metrics=topdown", SAPPHIRE_RAPIDS, "Metrics=topdown"),
    "largest": (
        "Cascade Lake, a vendor's event",
        CASCADE_LAKE,
        "Events=br_inst_retired.far_branch",
    ),
}
CONF = "/etc/cgperf/cgperfd.conf"


def start(guest: Guest, cpu: str, setting: str) -> tuple[int, float]:
    """The instructions until it answers, and its resident MiB at the peak."""
    guest.put(CONF, f"[Counters]\n{setting}\n")
    ready = crowd.instructions(guest, f"export PERF_CPUID={cpu}; {crowd.start(())}")
    guest.run("! cgperf status --json | grep not-supported >&2")
    status = guest.run("cat /proc/$(pidof cgperfd)/status").stdout
    guest.run(f"kill $(pidof workload cgperfd); {crowd.SETTLE}")
    return ready, int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024


def measure() -> Iterator[Figure]:
    """What perf's tables add to the start of a daemon with the defaults; test PMU."""
    with Guest(Machine(exact=True, pmu="sapphire-rapids")) as guest:
        guest.run(crowd.SETTLE)
        base_ready, base_memory = start(guest, SAPPHIRE_RAPIDS, "")
        guest.install("pmu-events")

        for name, (title, cpu, setting) in CASES.items():
            ready, memory = start(guest, cpu, setting)
            more = ready - base_ready
            yield Figure(f"{name}_ready", f"{title}, until ready", more, "instructions", 3 * 10**8)
            yield Figure(f"{name}_memory", "  memory at the peak", memory - base_memory, "MiB", 4)
