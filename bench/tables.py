# SPDX-License-Identifier: MIT
"""What perf's tables of vendor events and metrics add to the daemon's start and memory."""

import re
from collections.abc import Iterator

from bench import crowd
from bench.figure import Figure
from tools.guest import Guest
from tools.qemu import Machine

# Cascade Lake has the largest tables.
CPUS = {"sapphire_rapids": "GenuineIntel-6-8F-8", "cascade_lake": "GenuineIntel-6-55-7"}
EVENT = "br_inst_retired.all_branches"
KEEP_A_METRIC = "[Counters]\nMetrics=tma_info_thread_ipc\n"


def start(guest: Guest, cpu: str, event: str) -> tuple[int, float]:
    """The instructions until it answers, and its resident MiB at the peak."""
    script = f"export PERF_CPUID={cpu}; " + crowd.start(["cycles", event])
    ready = crowd.instructions(guest, script)
    guest.run("! cgperf status --json | grep not-supported >&2")
    status = guest.run("cat /proc/$(pidof cgperfd)/status").stdout
    guest.run(f"kill $(pidof workload cgperfd); {crowd.SETTLE}")
    return ready, int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024


def measure() -> Iterator[Figure]:
    """A daemon with a vendor's event and a metric, over one without perf's tables; test PMU."""
    with Guest(Machine(exact=True, pmu="sapphire-rapids")) as guest:
        guest.run(crowd.SETTLE)
        base_ready, base_memory = start(guest, CPUS["sapphire_rapids"], "rc4")
        guest.install("pmu-events")
        guest.put("/etc/cgperf/cgperfd.conf", KEEP_A_METRIC)

        for name, cpu in CPUS.items():
            ready, memory = start(guest, cpu, EVENT)
            title = name.replace("_", " ").title()
            more = ready - base_ready
            yield Figure(f"{name}_ready", f"{title}, until ready", more, "instructions", 3 * 10**8)
            yield Figure(f"{name}_memory", "  memory at the peak", memory - base_memory, "MiB", 4)
