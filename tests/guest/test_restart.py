# SPDX-License-Identifier: MIT
"""Counting goes on while the daemon is down. `workload supervise` stands in for systemd."""

import json
import random
from signal import SIGKILL, SIGTERM

import pytest

from tests.guest.pmus import with_pmus
from tests.harness import CGROUP, KERNELS, wait_until
from tests.harness.varlink import Varlink

CONF = "/etc/cgperf/cgperfd.conf"


class Service:
    def __init__(self, guest, prefix=""):
        self.guest = guest
        self.supervisor = guest.spawn(f"exec workload supervise {prefix} cgperfd")
        self.start()

    def start(self, *, wait=True):
        self.supervisor.write("\n")
        self.pid = int(self.supervisor.readline())
        if wait:
            self.guest.run(
                f"until cgperf status; do kill -0 {self.pid} || exit; sleep 0.1; done >/dev/null"
            )
            self.client = Varlink(self.guest)

    def kill(self, signal=SIGKILL):
        self.guest.run(
            f"kill -{signal} {self.pid}; while [ -e /proc/{self.pid} ]; do sleep 0.05; done"
        )

    def stored(self, kind):
        listing = self.guest.run(f"ls -l /proc/{self.supervisor.pid}/fd").stdout
        return [line.split()[8] for line in listing.splitlines() if kind in line]


@pytest.mark.guest(kernel="6.1")
@pytest.mark.guest(kernel=["5.10", "6.12"], slow=True)
def test_nothing_is_lost_in_the_gap(guest):
    service = Service(guest)
    service.client.add("minor-faults")
    guest.run(f"workload -c p/old fault 1000; rmdir {CGROUP}/p/old")
    old = service.client.cgroup("p/old", per_cpu=True, events=["page-faults", "cpu-clock"])
    n_links = len(service.stored("bpf_link"))

    for done, signal in enumerate([SIGKILL, SIGTERM], 1):
        service.kill(signal)
        guest.run(f"workload -c p/gap{done} fault 2000; rmdir {CGROUP}/p/gap{done}")
        service.start()

        gap = service.client.cgroup(f"p/gap{done}")
        assert gap["removed"]
        assert gap["counters"]["page-faults"]["value"] == pytest.approx(2000, abs=10)
        assert service.client.value("p", "page-faults") == pytest.approx(1000 + 2000 * done, abs=30)
        assert service.client.cgroup("p/old", per_cpu=True, events=list(old["counters"])) == old

    assert "minor-faults" not in str(service.client.call("Status"))
    service.client.add("major-faults")
    assert service.client.counters("p")["major-faults"]["enabled_ns"] == 0
    assert len(service.stored("bpf_link")) == n_links > 0


@pytest.mark.guest(fresh=True)
def test_uncore_events_count_in_the_gap(guest):
    """Each box is really the software PMU, counting one CPU's page faults."""
    boxes = {f"uncore_imc_{n}": {"type": "1", "cpumask": str(n)} for n in (0, 1)}
    guest.put(CONF, "[Counters]\nEvents=uncore_imc/event=2/,cpu-clock\n")
    guest.run("taskset -p 1 $PPID")
    service = Service(guest, with_pmus(guest, boxes))

    def faults_on_second_cpu():
        return service.client.call("Read")["uncore"][1]["counter"]["value"]

    for _ in range(2):
        before = faults_on_second_cpu()
        service.kill()
        guest.run("workload -p 1 fault 10000")
        service.start()
        assert faults_on_second_cpu() - before == pytest.approx(10000, abs=300)
        assert len(service.stored("perf_event")) == 2

    guest.put(CONF, "[Counters]\nEvents=cpu-clock\n")
    guest.run(f"kill -HUP {service.pid}")
    wait_until(lambda: not service.stored("perf_event"), "the store to let go")


def test_restart_with_other_events_keeps_those_that_stay(guest):
    guest.put(CONF, "[Counters]\nEvents=cs,page-faults\n")
    service = Service(guest)
    guest.run("workload -c p fault 1000")
    service.kill()
    guest.run("echo 0 >/sys/devices/system/cpu/cpu1/online; workload -c p fault 1000")
    guest.put(CONF, "[Counters]\nEvents=minor-faults,faults\n")
    service.start()

    assert service.client.value("p", "faults") == pytest.approx(2000, abs=20)
    assert service.client.value("p", "minor-faults") == 0


def test_names_outlast_their_files(guest):
    pod = "/kubepods.slice/kubepods-pod7e915e12_ded7_4b8e_84cb_55dd063ce065.slice"
    bundles = "/run/containerd/io.containerd.runtime.v2.task"
    early, live = "1" * 64, "2" * 64
    paths = [f"{pod}/cri-containerd-{early}.scope", "/default/job", f"/nerdctl-{live}.scope"]
    cri = {"container-type": "container", "container-name": "app", "sandbox-name": "cart-0"}

    def bundle(directory, annotations):
        guest.put(f"{bundles}/{directory}/config.json", json.dumps({"annotations": annotations}))

    def names():
        cgroups = service.client.call("Read", targets=[pod, *paths])["cgroups"]
        return [cgroup.get("container") or cgroup.get("pod") or {} for cgroup in cgroups]

    bundle(f"k8s.io/{early}", {f"io.kubernetes.cri.{key}": value for key, value in cri.items()})
    bundle("default/job", {})
    bundle(f"default/{live}", {"nerdctl/name": "old"})
    guest.cgroup(*paths)
    service = Service(guest)
    wait_until(lambda: [n.get("name") for n in names()] == ["cart-0", "app", "job", "old"], "names")
    expected = names()

    # A pod goes while the daemon runs, and a container of ctr's while it does not.
    guest.run(f"rmdir {CGROUP}{paths[0]} {CGROUP}{pod}")
    service.kill()
    guest.run(f"rmdir {CGROUP}/default/job {CGROUP}/default; rm -r {bundles}")
    bundle(f"other/{live}", {"nerdctl/name": "renamed"})
    expected[-1]["name"] = "renamed"
    service.start()
    wait_until(lambda: names()[-1]["name"] == "renamed", "the new name")
    assert names() == expected


@pytest.mark.parametrize(
    ("offset", "complaint"), [(8, "has format 255"), (32, "is damaged")], ids=["version", "records"]
)
def test_unusable_state_is_reported(guest, offset, complaint):
    service = Service(guest)
    guest.run("workload -c p fault 1000")
    service.kill()
    [fd] = service.stored("memfd:")
    path = f"/proc/{service.supervisor.pid}/fd/{fd}"
    guest.run(rf"printf '\377' | dd of={path} bs=1 seek={offset} conv=notrunc")
    service.start()

    assert complaint in service.supervisor.stderr
    assert "counting starts afresh" in service.supervisor.stderr
    guest.run("workload -c p fault 500")
    assert service.client.value("p", "page-faults") == pytest.approx(500, abs=10)
    assert len(service.stored("memfd:")) == 1


@pytest.mark.guest(kernel=["6.1", "6.12"], arch="arm64", exact=True, slow=True)
def test_hardware_events_go_on(guest):
    guest.put(CONF, "[Counters]\nEvents={cycles,instructions:u}\n")
    service = Service(guest)
    for _ in range(3):
        guest.run("workload -c p loop 10000000")
        service.kill()
        guest.run("workload -c p loop 10000000")
        service.start()
    assert service.client.value("p", "instructions:u") == pytest.approx(6 * 10**7, rel=0.001)


@pytest.mark.guest(kernel=KERNELS, slow=True)
def test_kills_at_random_moments(guest, figure):
    """Half the kills hit a daemon that is starting, and half one that is answering queries."""
    rng = random.Random(guest.machine.kernel)
    guest.put(CONF, "[Cgroups]\nKeepRemovedSec=2\n")
    service = Service(guest)
    guest.cgroup("p")
    work = guest.spawn("until [ -e /tmp/stop ]; do workload churn p 5 200; sleep 0.1; done")
    reader = guest.spawn("until [ -e /tmp/stop ]; do cgperf stat -G p -I 10 --json; done")
    totals = []

    for kill in range(20):
        guest.run(f"sleep {rng.uniform(0, 2):.3f}")
        if kill % 2 == 0:
            totals.append(service.client.value("p", "page-faults"))
        service.kill()
        service.start(wait=kill % 2 == 1)

    guest.run("touch /tmp/stop")
    reader.stop(SIGKILL)
    truth = sum(json.loads(line)["page-faults"] for line in work.wait().stdout.splitlines())
    totals.append(service.client.value("p", "page-faults"))
    figure("error", f"{totals[-1] / truth - 1:+.4%} of {truth}")
    assert totals == sorted(totals)
    assert totals[-1] == pytest.approx(truth, rel=0.001)
    assert "afresh" not in service.supervisor.stderr
