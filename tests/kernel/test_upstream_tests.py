# SPDX-License-Identifier: MIT
"""The patches break none of the kernel's own tests of perf events."""

import re

import pytest

from tests.harness import KERNELS
from tools import apt, kernel_build
from tools.arch import ARM64
from tools.host import call
from tools.kernels import SERIES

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


def build_selftests(series, directory):
    """Linux 5.10 has none."""
    source = kernel_build.source(series, SERIES[series])
    programs = []
    for file in sorted(source.glob("tools/testing/selftests/perf_events/*.c")):
        programs.append(directory / file.stem)
        sysroot = f"--sysroot={apt.sysroot(ARM64)}"
        call(
            ARM64.tool("gcc"),
            sysroot,
            "-D_GNU_SOURCE=",
            "-O2",
            "-pthread",
            "-o",
            programs[-1],
            file,
        )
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


@pytest.mark.parametrize("series", KERNELS)
def test_fixed_kernel_passes_what_the_unpatched_one_does(series, start_guest, tmp_path, figure):
    unpatched, fixed = (
        start_guest(kernel=f"{series}-{variant}-lockdep", arch="arm64")
        for variant in ("unpatched", "fixed")
    )
    selftests = build_selftests(series, tmp_path)
    before, after = passing(unpatched, selftests), passing(fixed, selftests)
    figure("passed", f"{len(before)} unpatched and {len(after)} fixed")
    assert len(before) >= 5
    assert before - after == set()
