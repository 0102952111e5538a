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


def test_example_in_the_manual(build_dir, fake, tmp_path):
    [source] = re.findall(r"```c\n(.*?)```", (TOP / "docs/library.md").read_text(), re.S)
    (tmp_path / "ipc.c").write_text(source)
    compile_ = (
        "clang -Wall -Wextra -Werror -fsanitize=address,undefined -o ipc ipc.c"
        ' $(PKG_CONFIG_PATH="$1/meson-uninstalled" pkg-config --cflags --libs libcgperf) -I "$2"'
    )
    subprocess.run(
        ["sh", "-c", compile_, "sh", build_dir, TOP / "include"], cwd=tmp_path, check=True
    )

    def run(*targets):
        environment = {"CGPERF_SOCKET": fake.path, "LD_LIBRARY_PATH": build_dir / "lib"}
        command = [tmp_path / "ipc", *targets]
        result = subprocess.run(command, env=environment, capture_output=True, check=False)
        return result.returncode, result.stdout + result.stderr

    assert run("cron.service", "user.slice") == (0, b"2.00 /user.slice\n")
    assert run("nope") == (1, b"no cgroup, container or unit is called nope\n")
