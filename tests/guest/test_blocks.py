# SPDX-License-Identifier: MIT
"""Readings as the library takes them: in blocks, one at a time or as a stream."""

import json
import re
import shlex

from tests.harness import CGROUP, wait_until
from tests.harness.varlink import Varlink

CONTAINER = f"/system.slice/docker-{'ab' * 32}.scope"
SERVICE = "/system.slice/a.service"


def receive_block(client):
    data = b""
    while b"\0" not in data:
        data += client.socket.recv(1 << 20)
    message, _, block = data.partition(b"\0")
    size = json.loads(message)["block"]
    while len(block) < size:
        block += client.socket.recv(1 << 20)
    assert len(block) == size
    return block


def paths_in(block):
    return [path.decode() for path in re.findall(rb"(/[\w./-]*)\0(?:root|cgroup|unit|cont)", block)]


def test_a_block_holds_what_json_does(guest):
    guest.daemon("-e", "page-faults,cycles,cpu-clock")
    for cpu, path in enumerate([CONTAINER, f"{SERVICE}/gone"]):
        guest.run(f"workload -p {cpu} -c {path} fault 500")
    guest.run(f"rmdir {CGROUP}{SERVICE}/gone; mkdir {CGROUP}/system.slice/$(printf 'caf\\351')")
    client = Varlink(guest)

    def agree():
        """An exited task may run for a moment longer."""
        text = client.call("Read", targets=["system.slice"], recursive=True, per_cpu=True)
        block = guest.json("cgperf read -r -A system.slice --json")
        return block["cgroups"] == text["cgroups"] and block["cgroups"]

    top, *below = wait_until(agree, "the two readings to be the same", timeout=30)
    assert len(below) == 4
    assert all(cpu["counters"]["page-faults"]["value"] >= 500 for cpu in top["cpus"])


def test_the_daemon_selects_the_workloads(guest):
    guest.daemon()
    guest.cgroup(f"{CONTAINER}/system.slice/b.service", f"{SERVICE}/child", "p/c")
    client = Varlink(guest)

    client.send("Read", block={"version": 1, "workloads": True})
    assert paths_in(receive_block(client)) == ["/", "/p", "/system.slice", SERVICE, CONTAINER]
    client.send("Read", block={"version": 1})
    assert "/p/c" in paths_in(receive_block(client))

    client.send("Read", block={"version": 99, "workloads": True})
    assert "/p/c" in [cgroup["path"] for cgroup in client.receive()["parameters"]["cgroups"]]


def test_any_target_works_after_the_first_block(guest):
    """read-loop checks how many cgroups it gets. Its second call attaches what it can."""
    guest.daemon()
    odd = "\"$(printf 'a\\036b')\" \"$(printf 'caf\\351')\""
    guest.cgroup(SERVICE, CONTAINER)
    guest.run(f"cd {CGROUP} && mkdir {odd} é")
    for targets in (f"a.service abababababab {SERVICE} é", odd):
        guest.run(f"read-loop 2 {targets}")
    guest.run("read-loop 2 \"$(printf 'caf\\351')\"")


def test_attached_targets_count_towards_a_users_limit(guest):
    guest.daemon()
    call = '{"method":"io.cgperf.Counters.Read","parameters":{"allow_missing":true}}'
    for n, answer in (256, '"cgroups":[]'), (257, "at most 256 targets"):
        command = "workload -u 1000 call /run/cgperf/io.cgperf.Counters " + shlex.quote(
            call + "\x1e/x" * n
        )
        assert answer in guest.run(command).stdout


def test_the_example_of_a_stream(guest):
    guest.daemon("-e", "page-faults")
    guest.cgroup("job")
    assert "no such cgroup" in guest.run("example-watch nope", check=False).stderr

    watch = guest.spawn("example-watch job")
    assert watch.readline().strip() == "/job page-faults=0"
    expected = guest.json("workload clone-into job 3000")["page-faults"]
    seen = 0
    while seen < expected:
        seen += int(watch.readline().partition("=")[2])
    assert seen == expected
    assert watch.readline().strip() == "/job page-faults=0"
    watch.stop()
