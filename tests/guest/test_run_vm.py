# SPDX-License-Identifier: MIT
"""./run vm as outside scripts use it."""

import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.harness import wait_until
from tools.arch import NATIVE
from tools.host import ROOT

VM = (ROOT / "run", "vm")


def vm(script, *options, cwd=None):
    return subprocess.run([*VM, *options], input=script, cwd=cwd, capture_output=True, check=False)


def take_console_log(stderr):
    log = Path(re.search(r"\(console log: (.*)\)", stderr.decode())[1])
    text = log.read_text()
    log.unlink()
    return text


def test_script_gives_its_exact_output_and_status(tmp_path):
    """Also: relative paths, an added program with libraries, and processes left running."""
    data = bytes(range(256)) * 1000
    (tmp_path / "data").write_bytes(data)
    shutil.copy("/bin/ls", tmp_path / "host-ls")
    (tmp_path / "script").write_text("""set -e
        sleep 1000 &
        yes >/dev/null &
        host-ls /sys/fs/cgroup/cgroup.procs >/dev/null
        touch /tmp/a /run/a /etc/a /var/a
        ip link show lo | grep -q UP
        command -v workload >&2
        cat
        cat /usr/local/bin/data
        exit 42""")
    options = ("--arch", NATIVE.name, "--add", "data", "--add", "host-ls", "script")
    result = vm(b"not for the script", *options, cwd=tmp_path)
    assert result.returncode == 42, result.stderr
    assert result.stdout == data
    assert result.stderr.endswith(b"/workload\n")


def test_script_as_windows_saves_it():
    result = vm(b"\xef\xbb\xbfuname -m\r\nnproc\r\n", "--arch", "arm64", "--exact", "/dev/stdin")
    assert (result.returncode, result.stdout) == (0, b"aarch64\n1\n")


def test_time_out():
    result = vm(b"sleep 1000", "--timeout", "1", "-")
    assert result.returncode == 124
    take_console_log(result.stderr)


@pytest.mark.parametrize(
    ("script", "console"),
    [
        (b"echo '<4>WARNING: CPU: 0 PID: 1 at here' >/dev/kmsg", "at here"),
        (b"echo c >/proc/sysrq-trigger", "Kernel panic"),
    ],
    ids=["warning", "panic"],
)
def test_kernel_trouble_fails_the_run(script, console):
    result = vm(script)
    assert (result.returncode, result.stdout) == (125, b"")
    assert console in result.stderr.decode()
    assert console in take_console_log(result.stderr)


def test_shell_on_a_terminal():
    ours, theirs = pty.openpty()
    with subprocess.Popen(VM, stdin=theirs, stdout=theirs) as process, open(ours, "r+b", 0) as tty:
        os.close(theirs)
        while b"#" not in tty.read(1000):
            pass
        tty.write(b"test -t 0 && exit 5\r")
        assert process.wait(300) == 5


def test_guest_does_not_outlive_a_killed_run():
    with subprocess.Popen(VM, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b"echo up; sleep 1000")
        process.stdin.close()
        assert process.stdout.readline() == b"up\n"
        tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
        [qemu] = [Path("/proc", pid) for task in tasks for pid in task.read_text().split()]
        log = re.search(r"path=([^\0]*)", (qemu / "cmdline").read_text())[1]
        process.kill()
    wait_until(lambda: not os.path.exists(qemu / "exe"), "QEMU to end", timeout=30)
    os.unlink(log)


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["x86_64", "arm64"])
def test_size_of_the_machine(arch):
    script = (
        b"cd /sys/devices/system/cpu; cat online possible /proc/cmdline; head -n1 /proc/meminfo"
    )
    options = ("--cpus", "3", "--max-cpus", "10", "--memory", "512M", "--append", "a.b=c")
    online, possible, cmdline, memory = vm(script, "--arch", arch, *options).stdout.splitlines()
    assert (online, possible, cmdline.split()[-1]) == (b"0-2", b"0-9", b"a.b=c")
    assert 400 << 10 < int(memory.split()[1]) < 512 << 10


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["x86_64", "arm64"])
def test_with_perf(arch):
    script = b"""cd /sys/fs/cgroup; echo +pids >cgroup.subtree_control; mkdir a
        perf stat -a -x, --bpf-counters --for-each-cgroup a -e faults \
            workload -c a fault 5000 2>&1
    """
    result = vm(script, "--arch", arch, "--with", "perf")
    assert int(result.stdout.split(b",")[0]) == pytest.approx(5000, abs=200), result


@pytest.mark.slow
@pytest.mark.parametrize(("kernel", "size"), [("5.10", "--cpus=3"), ("6.12", "--exact")])
def test_systemd(kernel, size, tmp_path):
    shutil.copy("/bin/ls", tmp_path / "host-ls")
    script = b"""set -e
        { strace -V; host-ls; cgperf top; wget -qO- localhost:9958/metrics; } >/dev/null
        workload move-fault a 1000; systemctl restart cgperfd; workload move-fault a 1000
        cgperf read a --json | jq '.cgroups[0].counters["page-faults"].value'
        uname -r; nproc; dpkg -S "$(command -v cgperfd)"
        exit 42"""
    options = ("--arch", NATIVE.name, "--kernel", kernel, size, "--with=strace", "--add=host-ls")
    result = vm(script, "--systemd", *options, cwd=tmp_path)
    assert result.returncode == 42, result.stderr
    faults, release, cpus, owner = result.stdout.decode().splitlines()
    assert int(faults) == pytest.approx(2000, abs=20)
    assert release.startswith(f"{kernel}.")
    assert (cpus, owner) == ("1" if size == "--exact" else "3", "cgperf: /usr/sbin/cgperfd")
