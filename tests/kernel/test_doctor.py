# SPDX-License-Identifier: MIT
"""cgperf doctor."""

import json
import signal

import pytest

from tests.harness import CGROUP, wait_until
from tests.kernel.table import FIXED_UPSTREAM, LIVE, expected_results

PREREQUISITES = ["kernel", "btf", "cgroup2", "pmu", "privileges", "perf_event_paranoid", "lockdown"]
SCRATCH = f"find {CGROUP}/ -name 'cgperf-check-*' -prune"

pytestmark = pytest.mark.guest(kernel="6.12")


def doctor(guest, prefix="", status=0):
    result = guest.run(f"{prefix} cgperf doctor --json", check=False)
    assert (result.status, result.stderr, result.stdout.count("\n")) == (status, "", 1)
    return {check["name"]: check for check in json.loads(result.stdout)["checks"]}


def assert_right_verdicts(guest, checks):
    expected = expected_results(guest.machine) | {"pmu-left-disabled": "skipped"}
    assert {name: checks[name]["result"] for name in expected} == expected, checks


def assert_nothing_left(guest):
    assert guest.run(SCRATCH).stdout == ""
    assert guest.run("pidof cgperf", check=False).stdout == ""


@pytest.mark.guest(kernel="6.12", fresh=True)
@pytest.mark.guest(kernel="6.12", arch="arm64", exact=True, fresh=True)
def test_json_has_prerequisites_and_faults(guest):
    checks = doctor(guest)
    assert list(checks)[: len(PREREQUISITES)] == PREREQUISITES
    assert set(checks) == {*PREREQUISITES, *LIVE, *FIXED_UPSTREAM}
    for name in PREREQUISITES:
        no_pmu = name == "pmu" and guest.machine.arch != "arm64"
        assert checks[name]["result"] == ("skipped" if no_pmu else "ok")
    assert_right_verdicts(guest, checks)

    jump, helper = checks["cgroup-clock-jump"], checks["read-value-helper"]
    assert (jump["touches_cgperf"], helper["touches_cgperf"]) == (False, True)
    assert "only other tools" in jump["detail"]
    assert jump["fix"].endswith("-cgroup-clock-jump.patch")
    assert "c917e0f25990" in checks["nested-cgroup-time"]["detail"]

    assert_nothing_left(guest)
    assert guest.run(f"cat {CGROUP}/cgroup.subtree_control").stdout.strip() == ""


@pytest.mark.guest(kernel="6.12-fixed")
def test_text_names_every_check_beside_a_daemon(guest):
    guest.daemon("-e", "page-faults")
    lines = guest.run("cgperf doctor").stdout.splitlines()
    results = dict(line.split()[:2] for line in lines[:-2] if not line.startswith(" "))
    assert set(results) == {*PREREQUISITES, *LIVE, *FIXED_UPSTREAM}
    assert set(results.values()) == {"ok", "skipped"}
    assert "faults found: 0 " in lines[-1]
    assert max(map(len, lines)) <= 100


def test_ordinary_user_is_told_to_be_root(guest):
    guest.install("util-linux")
    checks = doctor(guest, "setpriv --reuid 65534 --regid 65534 --clear-groups", status=1)
    assert checks["privileges"]["result"] == checks["perf_event_paranoid"]["result"] == "affected"
    for name in {"pmu", *LIVE, *FIXED_UPSTREAM} - {"pmu-left-disabled"}:
        assert checks[name]["result"] == "skipped"
        assert "as root" in checks[name]["detail"]


@pytest.mark.guest(kernel="6.12", fresh=True)
def test_without_cgroup2_the_other_checks_still_run(guest):
    guest.run(f"umount {CGROUP}")
    checks = doctor(guest, status=1)
    assert checks["cgroup2"]["result"] == "affected"
    assert checks["cgroup-clock-jump"]["result"] == "skipped"
    assert "no cgroup2" in checks["cgroup-clock-jump"]["detail"]
    assert checks["group-enabled-time"]["result"] == "ok"


@pytest.mark.guest(kernel="6.12", fresh=True)
def test_hybrid_host_with_perf_event_on_v1(guest):
    guest.run(
        f"umount {CGROUP} && mount -t tmpfs tmpfs {CGROUP} && cd {CGROUP}"
        " && mkdir unified perf_event && mount -t cgroup2 cgroup2 unified"
        " && mount -t cgroup -o perf_event cgroup perf_event && mkdir 'perf_event/my session'"
    )
    checks = doctor(guest, f"echo $$ >'{CGROUP}/perf_event/my session/cgroup.procs';")
    assert checks["cgroup2"]["detail"] == f"mounted at {CGROUP}/unified"
    assert_right_verdicts(guest, checks)
    assert_nothing_left(guest)


@pytest.mark.guest(kernel="6.12", append="lockdown=confidentiality", fresh=True, slow=True)
def test_lockdown_is_reported(guest):
    guest.run("mount -t securityfs securityfs /sys/kernel/security")
    checks = doctor(guest)
    assert checks["lockdown"]["detail"].startswith("confidentiality")
    assert_right_verdicts(guest, checks)


def start_and_catch_at_work(guest):
    """Returns a doctor that is stuck, because a reproducer inside its cgroups has been stopped."""
    catcher = guest.spawn(
        f"while :; do for file in {CGROUP}/cgperf-check-*/*/cgroup.procs; do"
        " read pid <$file && kill -STOP $pid && sleep 0.2 && kill -0 $pid && exit;"
        " done; done 2>/dev/null"
    )
    while True:
        process = guest.spawn("exec cgperf doctor --json")
        guest.wait(lambda p=process: p.request.ended or catcher.request.ended, "a reproducer")
        if catcher.request.ended:
            return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda number: number.name)
def test_signal_leaves_nothing_behind(guest, number):
    result = start_and_catch_at_work(guest).stop(number)
    assert (result.status, result.stdout, result.stderr) == (128 + number, "", "")
    assert_nothing_left(guest)


def test_next_run_clears_up_after_sigkill(guest):
    start_and_catch_at_work(guest).stop(signal.SIGKILL)
    wait_until(lambda: guest.run("pidof cgperf", check=False).status == 1, "its children to end")
    assert guest.run(SCRATCH).stdout != ""
    guest.run("cgperf-reproduce nested-cgroup-time")
    assert_nothing_left(guest)
