# SPDX-License-Identifier: MIT
"""What it costs to read many containers through the library, as a monitoring agent does."""

import json
import random
from collections.abc import Iterator, Sequence
from statistics import median_low

from bench import crowd, kubernetes
from bench.figure import Figure
from tools.guest import Guest
from tools.qemu import Machine

CONTAINERS = 200
EVENTS = ("cpu-clock", "context-switches", "page-faults")
LIMIT = 10**6
READS = 100


def cost(guest: Guest, targets: Sequence[str]) -> int:
    """Of one cgperf_read() on an open connection: client, daemon and kernel together."""
    guest.put("/tmp/targets", "\n".join(targets))

    def run(n: int) -> int:
        """A flush of the daemon's own falls into some runs."""
        script = f"read-loop {n} $(cat /tmp/targets)"
        return median_low(crowd.instructions(guest, script) for _ in range(3))

    return (run(1 + READS) - run(1)) // READS


def create_docker(guest: Guest) -> dict[str, str]:
    """Returns each container's path, by its name."""
    rng = random.Random(1)
    paths = {}
    for i in range(CONTAINERS):
        app, digits = rng.choice(kubernetes.APPS), rng.randbytes(32).hex()
        name, directory = f"shop-{app}-{i}", f"/var/lib/docker/containers/{digits}"
        config = {"Name": f"/{name}", "Config": {"Image": f"registry.example/shop/{app}:1.2.3"}}
        paths[name] = f"/system.slice/docker-{digits}.scope"
        guest.run(
            f"mkdir -p {directory} {crowd.CGROUP}{paths[name]} && cat >{directory}/config.v2.json",
            stdin=json.dumps(config),
        )
    return paths


def create_kubernetes(guest: Guest) -> dict[str, str]:
    pods = kubernetes.make_node(CONTAINERS)
    kubernetes.create(guest, pods)
    return {f"{p.namespace}/{p.name}/{c.name}": c.path for p in pods for c in p.containers}


def measure() -> Iterator[Figure]:
    """A reading of 200 containers and 3 events, through the library."""
    for host, create in {"Docker": create_docker, "Kubernetes": create_kubernetes}.items():
        with Guest(Machine(exact=True)) as guest:
            paths = create(guest)
            guest.run(crowd.start(EVENTS))
            crowd.visit(guest, paths.values())
            guest.run(crowd.SETTLE)
            for way, targets in {"name": list(paths), "path": list(paths.values())}.items():
                name, description = f"{host.lower()}_by_{way}", f"{host}, by {way}"
                yield Figure(name, description, cost(guest, targets), "instructions", LIMIT)
