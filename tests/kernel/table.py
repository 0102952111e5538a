# SPDX-License-Identifier: MIT
"""Which kernel should have which fault."""

import re

from tests.harness import KERNELS
from tools import kernel_build, kernel_patches
from tools.kernels import SERIES

FIXED_UPSTREAM = tuple(sorted(path.stem for path in kernel_build.FAULTS.glob("*.patch")))
LIVE = tuple(sorted({name for series in KERNELS for name in kernel_build.fixes(series)}))

# These cannot happen on a machine without a PMU.
NEED_PMU = {"5.10": {"cgroup-clock-reset"}, "6.1": {"cgroup-clock-stall"}}


def variants(name):
    return [f"{series}-{name}" for series in KERNELS]


def unfixed(series):
    """The faults whose fixes Debian's source does not contain yet."""
    fixes = kernel_build.fixes(series)
    source = kernel_build.source(series, SERIES[series])
    left_out = kernel_patches.apply(list(fixes.values()), source).left_out
    return {name for name, path in fixes.items() if path not in left_out}


def expected_results(machine):
    series, _, variant = machine.kernel.removesuffix("-lockdep").partition("-")
    has_pmu = machine.arch == "arm64"
    if variant in ("", "unpatched"):
        affected = unfixed(series) - (set() if has_pmu else NEED_PMU.get(series, set()))
    else:
        affected = {variant.removeprefix("with-")}

    results = {name: "affected" if name in affected else "ok" for name in LIVE + FIXED_UPSTREAM}
    if "group-enabled-time" in affected:
        results["orphan-enabled-time"] = "skipped"
    if not has_pmu:
        results["pmu-left-disabled"] = "skipped"
    if machine.cpus == 1:
        results["rotation-cost"] = "skipped"
    if machine.cpus == 1 and not has_pmu:
        results["exit-enabled-time"] = "skipped"
    return results


def reproduce(guest, *arguments):
    """Runs cgperf-reproduce. Returns the result for each fault, and the output."""
    result = guest.run("cgperf-reproduce " + " ".join(arguments), check=False, timeout=900)
    pattern = r"^(\S+)\n  expected: .+\n(?:  saw: .+\n  (ok|affected)|  (skipped): .+)$"
    found = re.findall(pattern, result.stdout, re.MULTILINE)
    results = {name: verdict or skipped for name, verdict, skipped in found}
    assert (result.status, result.stderr) == (int("affected" in results.values()), "")
    return results, result.stdout
