# SPDX-License-Identifier: MIT
"""The table in kernel/README.md: each fault shows where it should, and nowhere else."""

import re

import pytest

from tests.harness import KERNELS
from tests.kernel.table import FIXED_UPSTREAM, expected_results, reproduce, variants

ARCHES = ["x86_64", "arm64"]


@pytest.mark.guest(kernel=["6.12", "6.12-fixed"], fresh=True)
@pytest.mark.guest(kernel="6.12", arch="arm64", fresh=True)
@pytest.mark.guest(kernel=KERNELS, arch=ARCHES, fresh=True, slow=True)
@pytest.mark.guest(kernel=KERNELS, arch=ARCHES, exact=True, fresh=True, slow=True)
@pytest.mark.guest(kernel=variants("unpatched"), fresh=True, slow=True)
@pytest.mark.guest(kernel=variants("fixed"), fresh=True, slow=True)
@pytest.mark.guest(kernel=variants("fixed-lockdep"), arch="arm64", fresh=True, slow=True)
@pytest.mark.guest(kernel=variants("unpatched-lockdep"), arch="arm64", fresh=True, slow=True)
@pytest.mark.guest(kernel=[f"6.12-with-{name}" for name in FIXED_UPSTREAM], fresh=True, slow=True)
def test_kernel_has_the_faults_that_it_should(guest, figure):
    results, output = reproduce(guest, "--allow-harm")
    affected = [name for name, result in results.items() if result == "affected"]
    figure(guest.run("uname -r").stdout.strip(), " ".join(affected) or "no fault")
    assert results == expected_results(guest.machine), output


# An exact guest has one CPU, but this takes two. Left idle, such a guest would spin.
@pytest.mark.guest(
    kernel=[*KERNELS, "6.12-fixed-lockdep", "6.12-with-rotation-cost-lockdep"],
    arch="arm64",
    devices=("-icount", "shift=0,sleep=off"),
    fresh=True,
    slow=True,
)
def test_rotation_cost_in_instructions(guest, figure):
    results, output = reproduce(guest, "rotation-cost")
    few, many = map(int, re.search(r"saw: (\d+) instructions .*, (\d+) with", output).groups())
    figure("instructions", f"{few} and {many}")
    if "with-rotation-cost" in guest.machine.kernel:
        assert results["rotation-cost"] == "affected"
    else:
        assert results["rotation-cost"] == "ok"
        assert many < few * 1.1


def test_unknown_fault_is_a_usage_error(guest):
    result = guest.run("cgperf-reproduce rotation-cost no-such-fault", check=False)
    assert (result.status, result.stdout) == (2, "")
    assert "no-such-fault" in result.stderr
