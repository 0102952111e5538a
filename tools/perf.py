# SPDX-License-Identifier: MIT
"""A perf that has --bpf-counters, which Debian 12's lacks, built from Debian's kernel source."""

import shutil
from pathlib import Path

from tools import apt, kernels, packages
from tools.arch import Arch
from tools.host import CPUS, ToolError, cached, call, say

SERIES = "6.12"
# The one version that builds perf's BPF programs and is in both Debian 12 and 13.
CLANG = "clang-19"
# Whatever this machine happens to have would otherwise be linked in.
LEFT_OUT = (
    "AUXTRACE CAPSTONE DEMANGLE DWARF JVMTI LIBAUDIT LIBBABELTRACE LIBCAP LIBCRYPTO "
    "LIBDEBUGINFOD LIBLLVM LIBNUMA LIBPERL LIBPFM4 LIBPYTHON LIBTRACEEVENT LIBUNWIND LIBZSTD "
    "LZMA PERF_READ_VDSO32 PERF_READ_VDSOX32 SDT SHELLCHECK SLANG"
)


def program(arch: Arch, *, tables: bool = False) -> Path:
    """With `tables` it knows every vendor's events and metrics, and takes longer to build."""

    def fill(directory: Path) -> None:
        packages.require(*packages.BUILD, *arch.cross_packages, CLANG, "bison", "flex", "make")
        source = kernels.source(SERIES)
        say(f"building perf for {arch.name}, which takes a few minutes")
        objects = directory / "objects"
        objects.mkdir()
        settings = [f"NO_{feature}=1" for feature in LEFT_OUT.split()]
        settings += ["BUILD_BPF_SKEL=1", f"CLANG={CLANG}", f"BPFTOOL={shutil.which('bpftool')}"]
        settings += ["JEVENTS_ARCH=all" if tables else "NO_JEVENTS=1"]
        if not arch.native:
            settings += [f"ARCH={arch.name}", f"CROSS_COMPILE={arch.triplet}-"]
            settings += [f"CC={arch.triplet}-gcc --sysroot={apt.sysroot(arch)}"]
        log = call(
            *("make", "-f", "Makefile.perf", f"-j{CPUS}", f"O={objects}", "WERROR=0"),
            *("EXTRA_CFLAGS=-g0", *settings, f"{objects}/perf"),
            cwd=source / "tools/perf",
        )
        # The build goes on without BPF when it misses something that BPF needs.
        if b"use bpf program to count events" not in (objects / "perf").read_bytes():
            raise ToolError(f"perf was built without --bpf-counters:\n{log[:2000]}")
        call(arch.tool("strip"), "-o", directory / "perf", objects / "perf")
        shutil.rmtree(objects)

    name = f"perf/{apt.userland_suite()}-{arch.debian}" + "-tables" * tables
    return cached(name, fill) / "perf"
