# SPDX-License-Identifier: MIT
"""The parts of ./run that need no guest."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tools import apt, elf, host, lint, local, packages, qemu, suite
from tools.arch import ARCHES, NATIVE
from tools.host import ROOT, ToolError
from tools.payload import Payload
from tools.tally import Tally


@pytest.fixture
def cache(tmp_path, monkeypatch):
    for module in (host, packages):
        monkeypatch.setattr(module, "CACHE", tmp_path / "cache")


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Empties the PATH, and puts shell scripts on it."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def add(name, body):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)

    return add


def test_cache_entry_is_filled_once(cache):
    calls = []

    def fill(directory):
        calls.append(directory)
        time.sleep(0.05)
        (directory / "file").write_text("whole")

    with ThreadPoolExecutor(4) as pool:
        seen = pool.map(lambda _: (host.cached("a/b", fill) / "file").read_text(), range(4))
    assert (list(seen), len(calls)) == (["whole"] * 4, 1)


def test_failed_cache_entry_leaves_no_trace(cache):
    def fail(directory):
        (directory / "half").touch()
        raise ToolError("no network")

    with pytest.raises(ToolError):
        host.cached("a", fail)
    assert list(host.cached("a", lambda _: None).iterdir()) == []


def test_only_missing_packages_are_installed(cache, stand_in, tmp_path, monkeypatch):
    monkeypatch.setattr(packages, "debian_suite", lambda: "trixie")
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    stand_in("dpkg-query", "echo installed gcc; echo config-files meson")
    packages.require("gcc")
    with pytest.raises(ToolError, match="root is needed to install clang meson"):
        packages.require("meson", "gcc", "clang")

    stand_in("sudo", f'echo "$*" >>{tmp_path}/calls')
    packages.require("meson", "gcc", "clang")
    update, install = (tmp_path / "calls").read_text().splitlines()
    assert update.endswith(" update")
    assert install.endswith(" install --no-install-recommends --no-remove clang meson")


def test_other_systems_are_told_what_is_missing(stand_in, monkeypatch):
    monkeypatch.setattr(packages, "debian_suite", lambda: None)
    stand_in("meson", "")
    stand_in("pkg-config", '[ "$1" = zlib ]')
    with pytest.raises(ToolError, match=": libbpf-dev ninja-build$"):
        packages.require("meson", "ninja-build", "zlib1g-dev", "libbpf-dev", "python3-pytest")


@pytest.mark.parametrize("origin", ["Debian", "$(ORIGIN)"])
def test_mirror_is_debians_and_not_a_third_partys(origin):
    targets = f"""\
http://docker.example/ bookworm stable $(ORIGIN)
http://vendor.example/ bookworm main Vendor
http://sdk.example/ sdk-bookworm main $(ORIGIN)
http://security.example/ bookworm-security main {origin}
http://mirror.example/debian/ bookworm main {origin}
"""
    expected = {"": "http://mirror.example/debian/", "-security": "http://security.example/"}
    assert apt.parse_mirrors(targets) == expected


def test_program_brings_its_libraries_and_theirs(tmp_path):
    def link(output, source, *flags):
        argv = ["gcc", "-xc", "-", "-o", output, "-L.", "-Wl,-rpath,$ORIGIN", *flags]
        subprocess.run(argv, input=source, text=True, cwd=tmp_path, check=True)

    link("libinner.so", "int inner;", "-shared")
    link("libouter.so", "extern int inner; int *outer = &inner;", "-shared", "-linner")
    link("program", "extern int *outer; int main() { return *outer; }", "-louter")
    payload = Payload(NATIVE)
    payload.add(tmp_path / "program")
    names = {Path(path).name for path in payload.files}
    assert names > {"program", "libouter.so", "libinner.so", "libc.so.6"}

    with pytest.raises(ToolError, match="is not built for"):
        Payload(next(a for a in ARCHES.values() if a is not NATIVE)).add(tmp_path / "program")
    (tmp_path / "libinner.so").unlink()
    with pytest.raises(ToolError, match=r"libouter\.so needs libinner\.so"):
        Payload(NATIVE).add(tmp_path / "program")


def test_cut_elf_file_is_just_a_file():
    whole = Path("/bin/sh").read_bytes()
    assert "libc.so.6" in elf.parse(whole).needed
    assert all(elf.parse(whole[:size]) is None for size in range(400))


@pytest.mark.parametrize(
    ("line", "is_trouble"),
    [
        ("[    3.1] WARNING: CPU: 0 PID: 1 at kernel/events/core.c:1 f+0x1", True),
        ("[    3.1][   T12] WARNING: possible circular locking dependency detected", True),
        ("[    3.1] BUG: kernel NULL pointer dereference, address: 0", True),
        ("[    3.1] watchdog: BUG: soft lockup - CPU#0 stuck for 22s!", True),
        ("[    3.1] Unable to handle kernel paging request at virtual address 0", True),
        ("Kernel panic - not syncing: Attempted to kill init!", True),
        ("[    0.1] Spectre V2 : WARNING: Unprivileged eBPF is enabled", False),
        ("[    3.1] Memory cgroup out of memory: Killed process 1", False),
    ],
)
def test_kernel_trouble(line, is_trouble):
    assert bool(qemu.KERNEL_TROUBLE.search(f"before\r\n{line}\r\n")) == is_trouble


@pytest.mark.parametrize(
    ("result", "stdout", "tally"),
    [
        ("OK", "1..2\nok 1 - a\nok 2 - b\n# ok - tests", Tally(2, 0, 0)),
        ("OK", "1..2\nok 1 - a\nok 2 # SKIP b", Tally(1, 0, 1)),
        ("FAIL", "1..3\nnot ok 1 - a\nnot ok 2 - b\nok 3 - c", Tally(1, 2, 0)),
        ("ERROR", "1..1\nok 1 - leaks", Tally(1, 1, 0)),
        ("TIMEOUT", "", Tally(0, 1, 0)),
    ],
)
def test_unit_tests_are_counted(result, stdout, tally):
    assert suite.count_unit_test({"result": result, "stdout": stdout}) == tally


def test_pytests_are_counted_once_each():
    junit = """<testsuite>
        <testcase name="a"><system-out/></testcase> <testcase name="b"><skipped/></testcase>
        <testcase name="c"><failure/></testcase> <testcase name="c"><error/></testcase>
        <testcase name="d"><error/></testcase></testsuite>"""
    assert str(suite.count_junit(junit)) == "1 passed, 2 failed, 1 skipped"


def test_names_select_tests(monkeypatch):
    monkeypatch.chdir(ROOT / "tests")
    test = "tests/host/test_tools.py::test_guest_thing[x]"
    for name in ("host", "./host/test_tools.py", "tests/host", "test_tools", "Guest-Thing", test):
        assert suite.matches(name, test), name
    for name in ("guest", "unit", "other"):
        assert not suite.matches(name, test), name


def test_lint_result_depends_on_indirect_headers():
    assert Path("common/util.h") in lint.with_headers(Path("common/escape.c"), {})


@pytest.mark.parametrize(
    ("argv", "is_root", "has_daemon"),
    [
        ("--version", False, False),
        ("stat --help", False, False),
        ("doctor --json", True, False),
        ("stat -- ls --help", True, True),
    ],
)
def test_root_and_daemon_only_where_needed(argv, is_root, has_daemon, stand_in, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    stand_in("sudo", "")
    line = local.command(Path("cgperfd"), Path("cgperf"), argv.split())
    assert (line[0] == "sudo", "cgperfd" in line) == (is_root, has_daemon)
    assert " ".join(line).endswith(f"cgperf {argv}")


@pytest.mark.parametrize(
    "argv", ["build", "tset unit", "--all", "build top", "--bogus top", "--json"]
)
def test_a_slip_starts_no_daemon(argv, build_dir):
    with pytest.raises(host.ToolError, match=f"^{argv.split()[0]}.* nor a verb of cgperf .*stat"):
        local.check_words(build_dir / "cli/cgperf", argv.split())


@pytest.mark.parametrize("argv", ["top", "--json read /", "--socket x stat ls", "help top", "-V"])
def test_cgperfs_own_words_are_taken(argv, build_dir):
    local.check_words(build_dir / "cli/cgperf", argv.split())


def test_hardware_test_is_roots_and_finds_the_built_programs(stand_in, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    stand_in("sudo", "")
    built = {name: Path("/built", name, name) for name in ("cgperfd", "cgperf", "workload")}
    monkeypatch.setattr(local, "built_programs", lambda: built)
    line = local.hardware_test_command(["--millions", "500"])
    assert line[0] == "sudo"
    assert "PATH=/built/cgperfd:/built/cgperf:/built/workload:" in " ".join(line)
    assert " ".join(line).endswith("hardware_test.py --millions 500")
    assert local.hardware_test_command(["--help"])[0] != "sudo"


@pytest.mark.parametrize(
    ("argv", "complaint"),
    [
        ("--pmu pentium", "choose from skylake"),
        ("--pmu zen4 --kernel 6.12", "lack the test PMU"),
        ("--pmu neoverse-v1 --arch arm64", "leave out --arch"),
        ("--pmu three-core-types", "--cpus 3"),
        ("--systemd --kernel 6.1-fixed", "a Debian userland"),
        ("--systemd --arch " + ("arm64" if NATIVE.name == "x86_64" else "x86_64"), "only with"),
        ("--arch mips", "arm64"),
        ("--cpus 0", "above 0"),
        ("--exact --cpus 2", "one CPU"),
        ("--parallel", "stale code"),
        ("--parallel --arch arm64 --exact", "cannot be parallel"),
        ("--cpus 4 --max-cpus 2", "at least"),
        ("--add /no/such/file", "no such file"),
        ("/no/such/script", "cannot read the script"),
        ("--kernel 4.19", "choose from 5.10, 6.1, 6.12"),
    ],
)
def test_vm_refuses_bad_arguments(argv, complaint):
    result = subprocess.run(
        [ROOT / "run", "vm", *argv.split()], input="", capture_output=True, text=True, check=False
    )
    assert (result.returncode != 0, result.stdout) == (True, "")
    assert complaint in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
