# SPDX-License-Identifier: MIT
"""./run test --host, with a guest for the host."""

from signal import SIGTERM

import pytest

from tests.guest.python import install_script
from tests.guest.stand_in import on
from tests.harness import CGROUP, wait_until
from tools.arch import NATIVE, X86_64
from tools.host import ROOT

pytestmark = pytest.mark.skipif(NATIVE is not X86_64, reason="the guest needs this host's Python")

# An exact guest runs an instruction a nanosecond, and the loop has a branch in every hundred. The
# test PMU counts three quarters of a rate as the user's.
TRUE_RATES = {"instructions": 1333, "branches": 13}


@pytest.fixture
def command(guest):
    yield install_script(guest, ROOT / "tools/hardware_test.py") + " --millions 200"
    leftovers = f"pidof cgperfd cgperf workload; ls /tmp {CGROUP} | grep cgperf"
    assert guest.run(leftovers, check=False).stdout == ""


def results(report):
    """The report's table."""
    rows = [line.split(" | ") for line in report.splitlines() if line.startswith("| ")]
    return {what[2:]: result for what, result, _ in rows[1:]}


@on("sapphire-rapids", "zen4", "neoverse-v1", slow=True)
def test_report_of_a_sound_machine(guest, command):
    guest.set_pmu("rates " + guest.model.core.mix(TRUE_RATES))
    done = guest.run(command, check=False, timeout=900)
    assert (done.status, done.stderr) == (0, ""), done.stdout
    print(done.stdout)
    assert guest.model.cpuid in done.stdout

    lacking = {"sapphire-rapids": [], "zen4": ["topdown"], "neoverse-v1": ["topdown", "energy"]}
    skipped = [what for what, result in results(done.stdout).items() if result == "skipped"]
    assert skipped == ["moves between core types", *lacking[guest.machine.pmu]]


@on("alder-lake", cpus=2, slow=True)
def test_wrong_counts_fail_and_every_core_type_is_tried(guest, command):
    """Here `instructions` counts time: plain events agree with that, and known work does not."""
    done = guest.run(command + "0", check=False, timeout=900)
    print(done.stdout)
    assert (done.status, done.stderr) == (1, "")
    found = results(done.stdout)
    assert found["instructions of cgroup a, one of two on a cpu_atom CPU"] == "FAILED"
    assert found["cycles:u over all core types"] != "skipped"
    assert found["the four top-down events add up to slots"] == "ok"


@pytest.mark.guest(exact=True)
def test_machine_without_a_pmu(guest, command):
    report = guest.run(command).stdout
    assert [what for what, result in results(report).items() if result != "skipped"] == [
        "page faults"
    ]
    assert "this machine has no PMU" in report


@on("zen4", cpus=2, slow=True)
def test_interruption_leaves_nothing(guest, command):
    test = guest.spawn(f"exec {command}000")
    wait_until(lambda: guest.run(f"cat {CGROUP}/cgperf-test-*/b/cgroup.procs", check=False).stdout)
    guest.run(f"kill -{SIGTERM} {test.pid}")
    assert test.wait(check=False).status == 128 + SIGTERM
