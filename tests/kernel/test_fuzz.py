# SPDX-License-Identifier: MIT
"""The random test of perf's times."""

import re

import pytest

from tests.harness import KERNELS
from tests.kernel.table import LOCKDEP_ON_ARM64, unfixed, variants


def fuzz(guest, arguments, timeout=900):
    """Returns what a run without a fault has covered."""
    result = guest.run(f"cgperf-fuzz {arguments}", check=False, timeout=timeout)
    assert result.status == 0, result.stdout + result.stderr
    pattern = (
        r"ok: seed \d+: (\d+) steps, (\d+) reads, (\d+) of them multiplexed, (\d+) through BPF"
    )
    counts = map(int, re.search(pattern, result.stdout).groups())
    return dict(zip(("steps", "reads", "multiplexed", "bpf"), counts, strict=True))


@pytest.mark.guest(kernel="6.12-fixed")
@pytest.mark.guest(kernel=variants("fixed"), slow=True)
@pytest.mark.guest(kernel="5.10.46-fixed", arch="arm64", slow=True)
def test_fixed_kernel_keeps_time(guest):
    covered = fuzz(guest, "--seed 1 --steps 1500")
    assert covered["reads"] > 500
    assert covered["bpf"] > 100


@pytest.mark.guest(kernel="6.12", fresh=True)
@pytest.mark.guest(kernel=KERNELS, arch="arm64", fresh=True, slow=True)
def test_random_test_finds_a_fault_in_a_stock_kernel(guest):
    if "cgroup-clock-runaway" not in unfixed(guest.machine.kernel):
        pytest.skip("Debian's kernel has the fixes by now")
    result = guest.run("cgperf-fuzz --seed 2 --steps 5000", check=False, timeout=900)
    assert result.status == 1
    assert re.search(r"^affected: .*; seed 2, step \d+$", result.stdout, re.MULTILINE)


@pytest.mark.guest(kernel="6.12-fixed")
def test_seed_decides_the_actions(guest):
    def actions(seed):
        return guest.run(f"cgperf-fuzz --seed {seed} --steps 60 --verbose").stdout.splitlines()[:-1]

    assert actions(7) == actions(7) != actions(8)


def ten_minutes(guest, seed, figure):
    covered = fuzz(guest, f"--seed {seed} --seconds 600", timeout=1500)
    for name, value in covered.items():
        figure(name, value)
    assert covered["multiplexed"] > 0
    assert covered["bpf"] > 0
    # Lockdep turns itself off at its first complaint, and when it runs out of room.
    assert re.search(r"debug_locks: +1\n", guest.run("cat /proc/lockdep_stats").stdout)


@pytest.mark.guest(
    kernel=[f"{s}-fixed-lockdep" for s in LOCKDEP_ON_ARM64], arch="arm64", fresh=True, slow=True
)
def test_ten_minutes_under_lockdep(guest, figure):
    ten_minutes(guest, 10, figure)


@pytest.mark.guest(kernel="7.3-fixed", pmu="zen4", fresh=True, slow=True)
@pytest.mark.parametrize("seed", [10, 11, 12])
def test_ten_minutes_on_the_newest_kernel(guest, seed, figure):
    ten_minutes(guest, seed, figure)
