# SPDX-License-Identifier: MIT
"""Random changes, checked after each against a model and against a plain perf event."""

import json
import random
from dataclasses import dataclass, field

import pytest

from tests.harness import CGROUP, KERNELS, wait_until
from tests.harness.varlink import Varlink, perf_descriptors

FAULTS = "page-faults"

# Each event's spellings. The daemon opens nothing for the last.
EXTRA_EVENTS = [["minor-faults", "software/config=5/"], ["migrations", "cpu-migrations"], ["cs"]]

# A process takes a few faults of its own between joining a cgroup and exiting.
SLACK_PER_JOB = 12


@dataclass
class Node:
    path: str
    id: int
    parent: "Node | None"
    children: list = field(default_factory=list)
    removed: bool = False
    faults: int = 0
    jobs: int = 0

    def subtree(self):
        yield self
        for child in self.children:
            yield from child.subtree()


class World:
    def __init__(self, guest, seed):
        self.guest, self.random = guest, random.Random(seed)
        self.daemon = guest.daemon("-e", f"{FAULTS},cpu-clock")
        self.client = Varlink(guest)
        self.top = self.make("/top", None)
        self.subscribers = []
        self.cpus = 2
        self.previous = {}
        self.touched = set()
        self.start_reference()

    def make(self, path, parent):
        inode = self.guest.run(f"mkdir {CGROUP}{path} && stat -c %i {CGROUP}{path}").stdout
        return Node(path, int(inode), parent)

    def live(self):
        return [node for node in self.top.subtree() if not node.removed]

    def charge(self, node, faults):
        node.faults += faults
        node.jobs += 1
        while node:
            self.touched.add(node.id)
            node = node.parent

    def bracket(self):
        """The daemon's total, between two readings of the reference."""

        def reference():
            self.reference.write("\n")
            return json.loads(self.reference.readline())[FAULTS]["raw"]

        return reference(), self.client.machine_total(FAULTS), reference()

    def start_reference(self):
        self.reference = self.guest.spawn(f"workload count {FAULTS}")
        self.start = self.bracket()

    def create(self):
        parent = self.random.choice(self.live())
        path = f"{parent.path}/{self.random.choice('abc')}"
        if path not in (node.path for node in self.live()):
            parent.children.append(self.make(path, parent))

    def remove(self):
        node = self.random.choice(self.live())
        if node.parent and all(child.removed for child in node.children):
            self.guest.run(f"until rmdir {CGROUP}{node.path}; do sleep 0.1; done")
            node.removed = True

    def work(self):
        node, pages = self.random.choice(self.live()), self.random.randrange(100, 600)
        cpu = self.random.randrange(self.cpus)
        self.guest.run(f"workload -c {node.path} -p {cpu} fault {pages}")
        self.charge(node, pages)

    def move(self):
        old, new = self.random.choices(self.live(), k=2)
        pages = self.random.randrange(100, 600)
        if self.random.random() < 0.5:
            self.guest.run(f"workload -c {old.path} move-fault {new.path} {pages}")
        else:
            worker = self.guest.spawn(f"workload -c {old.path} -w fault {pages}")
            worker.readline()
            self.guest.run(f"echo {worker.pid} >{CGROUP}{new.path}/cgroup.procs")
            worker.write("\n")
            worker.wait()
        self.charge(old, 0)
        self.charge(new, pages)

    def hotplug(self):
        self.reference.stop()
        self.cpus = 3 - self.cpus
        self.guest.run(f"echo {self.cpus - 1} >/sys/devices/system/cpu/cpu1/online")
        wait_until(lambda: self.client.call("Status")["cpus"] == ["0", "0-1"][self.cpus - 1])
        self.start_reference()

    def add_event(self):
        subscriber, event = Varlink(self.guest), self.random.randrange(len(EXTRA_EVENTS))
        subscriber.add(self.random.choice(EXTRA_EVENTS[event]))
        self.subscribers.append((subscriber, event))

    def drop_event(self):
        if self.subscribers:
            self.subscribers.pop(self.random.randrange(len(self.subscribers)))[0].close()
            clients = 1 + len(self.subscribers)
            wait_until(lambda: self.client.call("Status")["clients"] == clients)

    def check_conservation(self):
        before, total, after = self.bracket()
        assert before - self.start[2] <= total - self.start[1] <= after - self.start[0]

    def check_cgroup(self, node, cgroups):
        cgroup = cgroups[node.id]
        counters = cgroup["counters"]
        assert (cgroup["path"], cgroup["removed"]) == (node.path, node.removed)

        def own(event):
            below = sum(cgroups[child.id]["counters"][event]["value"] for child in node.children)
            return counters[event]["value"] - below

        assert node.faults <= own(FAULTS) <= node.faults + SLACK_PER_JOB * node.jobs
        assert own("cpu-clock") > 0 if node.jobs else own("cpu-clock") == 0

        previous = self.previous.get(node.id, cgroup)["counters"]
        for event, counter in counters.items():
            assert counter["running_ns"] <= counter["enabled_ns"]
            assert counter["value"] == sum(
                cpu["counters"][event]["value"] for cpu in cgroup["cpus"]
            )
            for name in ("value", "raw", "enabled_ns", "running_ns"):
                assert counter[name] >= previous[event][name]
        if node.id not in self.touched:
            assert counters[FAULTS]["value"] == previous[FAULTS]["value"]

    def check(self):
        self.check_conservation()
        reading = self.client.call("Read", per_cpu=True)
        cgroups = {cgroup["id"]: cgroup for cgroup in reading["cgroups"]}
        for node in self.top.subtree():
            self.check_cgroup(node, cgroups)
        self.previous, self.touched = cgroups, set()

        assert reading["lost"][FAULTS]["enabled_ns"] == 0
        assert self.client.call("Status")["read_errors"] == 0
        opened = {event for _, event in self.subscribers} - {len(EXTRA_EVENTS) - 1}
        assert perf_descriptors(self.guest, self.daemon) == (2 + len(opened)) * self.cpus

    def play(self, steps):
        weights = {
            self.create: 5,
            self.remove: 4,
            self.work: 4,
            self.move: 4,
            self.hotplug: 1,
            self.add_event: 2,
            self.drop_event: 2,
            self.check: 5,
        }
        for action in self.random.choices(list(weights), list(weights.values()), k=steps):
            print(action.__name__)
            if action == self.hotplug:
                self.check_conservation()
            action()
        self.check()


def test_random_changes(guest):
    World(guest, seed=1).play(60)


@pytest.mark.guest(kernel=KERNELS, slow=True)
@pytest.mark.guest(arch="arm64", slow=True)
def test_many_random_changes(guest):
    World(guest, seed=f"{guest.machine.kernel} {guest.machine.arch}").play(400)
