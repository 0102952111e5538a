# SPDX-License-Identifier: MIT
"""Cgroups that come and go, also while the daemon is not looking."""

import re
from signal import SIGCONT, SIGSTOP

import pytest

from tests.harness import CGROUP, KERNELS, wait_until
from tests.harness.varlink import Varlink, VarlinkError


def anonymous_kib(guest, daemon):
    return int(re.search(r"RssAnon:\s*(\d+)", guest.get(f"/proc/{daemon.pid}/status").decode())[1])


def churn(guest, figure, n):
    guest.put("/etc/cgperf/cgperfd.conf", "[Cgroups]\nKeepRemovedSec=1h\n")
    daemon = guest.daemon()
    before = anonymous_kib(guest, daemon)
    truth = guest.json(f"workload churn p {n} 20", timeout=3000)["page-faults"]

    [parent] = guest.json("cgperf read p --json")["cgroups"]
    assert guest.json("cgperf status --json")["removed_cgroups"] == n
    peak = anonymous_kib(guest, daemon)
    error = parent["counters"]["page-faults"]["value"] / truth - 1
    figure("error", f"{error:+.4%}")
    assert abs(error) < 0.001

    guest.put("/etc/cgperf/cgperfd.conf", "[Cgroups]\nKeepRemovedSec=0\n")
    guest.run(f"kill -HUP {daemon.pid}")
    wait_until(lambda: guest.json("sleep 1; cgperf status --json")["removed_cgroups"] == 0)
    assert guest.json("cgperf read p --json")["cgroups"] == [parent]

    after = anonymous_kib(guest, daemon)
    figure("daemon's heap in KiB: before, at the peak, after", f"{before}, {peak}, {after}")
    assert peak > before + n // 4
    assert after < before + 200


@pytest.mark.guest(exact=True)
def test_short_jobs_add_up_and_expire(guest, figure):
    churn(guest, figure, 500)


@pytest.mark.guest(kernel=KERNELS, slow=True)
def test_5000_short_jobs_add_up_and_expire(guest, figure):
    churn(guest, figure, 5000)


def test_removed_cgroup_is_readable_and_its_path_starts_afresh(guest):
    guest.daemon()
    client = Varlink(guest)
    guest.run(f"workload -c p/job fault 2000; rmdir {CGROUP}/p/job")
    old = client.cgroup("p/job")
    assert old["removed"]
    assert old["counters"]["page-faults"]["value"] == pytest.approx(2000, abs=10)

    guest.run("workload -c p/job fault 500")
    new = client.cgroup("p/job")
    assert (new["removed"], new["id"] != old["id"]) == (False, True)
    assert new["counters"]["page-faults"]["value"] == pytest.approx(500, abs=10)
    assert client.cgroup("p/job", by_path=True)["counters"] == client.counters("p")


@pytest.mark.guest(exact=True)
def test_lost_notices_are_repaired(guest):
    """Long names fill the ring buffer quickly."""
    guest.cgroup("gone/child")
    daemon = guest.daemon()
    daemon.signal(SIGSTOP)
    guest.run(
        f"cd {CGROUP}; set -- $(printf '%0255d ' $(seq 100))\n"
        'for i in $(seq 36); do mkdir "$@"; rmdir "$@"; done'
    )
    guest.run(f"rmdir {CGROUP}/gone/child; workload -c late/child fault 1000")
    guest.run(f"workload -c late/job fault 500; rmdir {CGROUP}/late/job")
    daemon.signal(SIGCONT)

    client = Varlink(guest)
    status = client.call("Status")
    assert status["lost_notifications"] > 0
    assert status["cgroups"] == len(guest.run(f"find {CGROUP} -type d").stdout.splitlines())
    assert client.cgroup("gone/child")["removed"]
    assert client.value("late/child", "page-faults") == pytest.approx(1000, abs=10)

    # The daemon never saw that job's cgroup, but its row names the parent.
    assert client.value("late", "page-faults") == pytest.approx(1500, abs=20)
    with pytest.raises(VarlinkError, match="NoSuchTarget"):
        client.cgroup("late/job")


@pytest.mark.guest(exact=True, slow=True)
def test_full_journal_is_reported_as_lost(guest):
    """Wide rows fill the journal quickly."""
    events = ",".join(f"software/config=2,config1={i + 1},name=e{i}/" for i in range(127))
    daemon = guest.daemon("-e", "page-faults," + events)
    daemon.signal(SIGSTOP)
    truth = guest.json("workload churn p 1200 20")["page-faults"]
    daemon.signal(SIGCONT)

    client = Varlink(guest)
    charged = client.value("p", "page-faults")
    lost = client.call("Read", targets=["/"])["lost"]["page-faults"]["value"]
    assert client.call("Status")["overflows"] > 0
    assert truth / 2 < charged < truth <= charged + lost


@pytest.mark.guest(kernel=KERNELS)
def test_names_of_any_bytes_and_length(guest):
    guest.daemon()
    names = {
        'quote"back\\slash': 'quote"back\\slash',
        "\udcff\udcfe": "%FF%FE",
        "%FF%FE": "%25FF%25FE",
        "100% caf\u00e9": "100% caf\u00e9",
        "n" * 255: "n" * 255,
        "long" * 200: "long" * 200,
    }
    guest.cgroup(*(f"{name}/leaf" for name in names))
    client = Varlink(guest)
    paths = {cgroup["path"] for cgroup in client.call("Read")["cgroups"]}
    assert paths == {"/"} | {f"/{name}{leaf}" for name in names.values() for leaf in ("", "/leaf")}
    for name in names.values():
        assert client.cgroup(name)["path"] == f"/{name}"


@pytest.mark.guest(append="lockdown=confidentiality", slow=True)
def test_lockdown_finds_names_by_scanning(guest):
    guest.daemon()
    guest.run("workload -c p/c fault 1000")
    client = Varlink(guest)
    assert client.value("p/c", "page-faults") == pytest.approx(1000, abs=10)
    assert client.call("Status")["rescans"] > 0
