# SPDX-License-Identifier: MIT
"""The patches break none of the kernel's own tests of perf events."""

import re

import pytest

from tests.kernel.table import ALL_SERIES, LOCKDEP_ON_ARM64
from tools import apt, kernels
from tools.arch import ARM64, X86_64
from tools.host import call

pytestmark = pytest.mark.slow

# Those of `perf test` that open events, by part of their names. The rest test the tool.
PERF_TESTS = (
    "mmap interface",
    "PERF_RECORD_",
    "Breakpoint",
    "Watchpoint",
    "exit events",
    "Software clock",
    "dummy software event",
    "sched_switch",
    "Event times",
    "backward ring buffer",
    "Sigtrap",
)


def build_selftests(series, arch, directory):
    """Linux 5.10 has none."""
    selftests = kernels.source(series) / "tools/testing/selftests"
    options = ["-D_GNU_SOURCE=", "-O2", "-pthread", f"-I{selftests}"]
    options += [] if arch.native else [f"--sysroot={apt.sysroot(arch)}"]
    programs = []
    for file in sorted(selftests.glob("perf_events/*.c")):
        programs.append(directory / file.stem)
        call(arch.tool("gcc"), *options, "-o", programs[-1], file)
    return programs


def passing(guest, selftests):
    guest.install("linux-perf")
    guest.add(*selftests)
    passed = set()
    for program in selftests:
        output = guest.run(program.name, check=False, timeout=900).stdout
        passed |= set(re.findall(r"^ok \d+ (?!.*SKIP)(\S+)", output, re.MULTILINE))
    names = " ".join(f"'{name}'" for name in PERF_TESTS)
    output = guest.run(f"perf test {names} 2>&1", check=False, timeout=1800).stdout
    passed |= set(re.findall(r"^ *[\d.]+: (.*?) *: Ok$", output, re.MULTILINE))
    guest.check_kernel()
    return passed


@pytest.mark.parametrize("series", ALL_SERIES)
def test_fixed_kernel_passes_what_the_unpatched_one_does(series, start_guest, tmp_path, figure):
    arch = ARM64 if series in LOCKDEP_ON_ARM64 else X86_64
    unpatched, fixed = (
        start_guest(kernel=f"{series}-{variant}-lockdep", arch=arch.name)
        for variant in ("unpatched", "fixed")
    )
    selftests = build_selftests(series, arch, tmp_path)
    before, after = passing(unpatched, selftests), passing(fixed, selftests)
    figure("passed", f"{len(before)} unpatched and {len(after)} fixed")
    assert len(before) >= 5
    assert before - after == set()
