# SPDX-License-Identifier: MIT
"""Twenty minutes of everything coming and going. $CGPERF_SOAK_MINUTES changes only the pace."""

import os
import time

import pytest

from tests.guest.test_restart import CONF, Service
from tests.harness import CGROUP, SOCKET, wait_until
from tests.harness.varlink import Varlink, VarlinkError
from tests.scraping import scrape, start_exporter

ROUNDS = 300
MINUTES = float(os.environ.get("CGPERF_SOAK_MINUTES", "20"))
CONTAINERS = 10

# In KiB. What grows by 250 bytes in a round, or by 25 for each container, is past it.
TOLERANCE = 32


def churn_cgroups(guest, number):
    """Containers whose ids and names never come again, and jobs whose paths do."""
    ids = [f"{number * CONTAINERS + i:064x}" for i in range(CONTAINERS)]
    for name in ids[1:]:  # the first one's file never appears
        guest.put(f"/tmp/docker/containers/{name}/config.v2.json", f'{{"Name":"/web-{name}"}}')
    paths = " ".join(f"docker/{name}" for name in ids)
    guest.run(f"cd {CGROUP}; mkdir {paths}; workload churn user 5 10")
    return ids[-1], f"cd {CGROUP}; rmdir {paths}; rm -r /tmp/docker/containers"


def churn_clients(guest, number, container):
    client, watcher, rude = Varlink(guest), Varlink(guest), Varlink(guest)
    client.add(f"minor-faults/name=a{number}/,{{major-faults,cpu-migrations}}")
    client.call("Read", per_cpu=True)
    client.call("RemoveEvents", names=["major-faults"])
    client.call("ListEvents", pattern="cpu-migrations")
    wait_until(lambda: client.cgroup(container)["container"].get("name"), "the container's name")
    with pytest.raises(VarlinkError):
        client.call("Read", targets=["0"])

    watcher.send("Watch", {"interval_ms": 1000, "targets": ["user"]}, more=True)
    assert watcher.receive()["continues"]
    rude.socket.sendall([b'{"method":', b"nonsense\0"][number % 2])
    call = '{"method":"io.cgperf.Counters.Read"}'
    assert (
        "cgroups" in guest.json(f"workload -u {1000 + number} call {SOCKET} '{call}'")["parameters"]
    )
    for connection in client, watcher, rude:
        connection.close()


def configure(guest, number):
    events = ["page-faults,cs", "page-faults,cpu-clock", "page-faults,misspelt"][number % 3]
    settings = "[Cgroups]\nKeepRemovedSec=3\n[Containers]\nDockerRoot=/tmp/docker\n"
    guest.put(CONF, f"[Counters]\nEvents={events}\n{settings}")


def measure(guest, pids, state_log):
    commands = [f"stat -Lc %b {state_log}"]
    for pid in pids.values():
        commands += [
            f"while read k v _; do [ $k != RssAnon: ] || echo $v; done </proc/{pid}/status",
            f"set -- /proc/{pid}/fd/*; echo $#",
        ]
    blocks, *values = map(int, guest.run("; ".join(commands)).stdout.split())
    names = [f"{program} {what}" for program in pids for what in ("KiB", "descriptors")]
    return {"state log KiB": blocks // 2, **dict(zip(names, values, strict=True))}


@pytest.mark.guest(cpus=1, fresh=True, slow=True)
def test_nothing_grows(guest, figure):
    configure(guest, 0)
    guest.cgroup("docker", "user")
    # malloc's cache of freed blocks is bounded, but fills so slowly that it looks like a leak.
    service = Service(guest, "env GLIBC_TUNABLES=glibc.malloc.tcache_count=0")
    port = start_exporter(guest, "--cadvisor-compat")
    pids = {"daemon": service.pid, "exporter": int(guest.run("pidof cgperf-exporter").stdout)}
    [fd] = service.stored("memfd:")
    state_log = f"/proc/{service.supervisor.pid}/fd/{fd}"

    samples, start = [], time.monotonic()
    for number in range(ROUNDS):
        container, removal = churn_cgroups(guest, number)
        churn_clients(guest, number, container)
        assert scrape(port).value("cgperf_up") == 1
        configure(guest, number)
        guest.run(f"{removal}; kill -HUP {service.pid}")
        time.sleep(max(0, start + (number + 1) * MINUTES * 60 / ROUNDS - time.monotonic()))
        if number % 30 == 0:
            # At rest the floor does not depend on how many removed cgroups are still kept.
            wait_until(lambda: not service.client.call("Status")["removed_cgroups"], interval=1)
        samples.append(measure(guest, pids, state_log))

    # A leak raises the floor. The log's floor is seldom seen: it fills up until a snapshot.
    grown = []
    for name in samples[0]:
        values, extreme = [sample[name] for sample in samples], max if "log" in name else min
        early = extreme(values[ROUNDS // 8 : ROUNDS // 2])
        late = extreme(values[-ROUNDS * 3 // 8 :])
        figure(name, f"{early} then {late}")
        if late > early + (TOLERANCE if "KiB" in name else 0):
            grown.append(name)
    assert not grown
