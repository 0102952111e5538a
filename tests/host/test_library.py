# SPDX-License-Identifier: MIT
"""libcgperf as a program outside the project sees it."""

import re
import subprocess
from pathlib import Path

import pytest

TOP = Path(__file__).parents[2]


def test_exports_are_what_the_header_declares(build_dir):
    header = (TOP / "include/cgperf.h").read_text()
    declared = re.findall(r"^CGPERF_API [^(]*?(\w+)\(", header, re.M)
    listing = subprocess.check_output(["nm", "-D", build_dir / "lib/libcgperf.so.0"], text=True)
    assert sorted(re.findall(r" [TDB] (\w+)", listing)) == sorted(declared)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_header_is_strict_c99(compiler):
    flags = ["-std=c99", "-pedantic", "-Wall", "-Werror", "-fsyntax-only"]
    subprocess.run([compiler, *flags, TOP / "include/cgperf.h"], check=True)
