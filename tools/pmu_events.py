# SPDX-License-Identifier: MIT
"""perf's tables of vendors' events and metrics, from Debian's kernel source.

`python3 -m tools.pmu_events` prints their directory, for meson's option pmu_events.
"""

import shutil
from pathlib import Path

from tools import kernel_build, kernels
from tools.host import cached

SERIES = "6.12"
ARCHITECTURES = ("x86", "arm64")
INSTALLED = "/usr/share/cgperf/pmu-events"


def directory() -> Path:
    """Has a subdirectory for each of ARCHITECTURES, with perf's files unchanged."""

    def fill(target: Path) -> None:
        source = kernel_build.source(SERIES, kernels.SERIES[SERIES])
        for name in ARCHITECTURES:
            shutil.copytree(source / "tools/perf/pmu-events/arch" / name, target / name)

    return cached(f"pmu-events/{SERIES}", fill)


if __name__ == "__main__":
    print(directory())
