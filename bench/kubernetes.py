# SPDX-License-Identifier: MIT
"""A made-up Kubernetes node: the cgroups and files that the kubelet and containerd would leave."""

import io
import json
import random
import tarfile
import uuid
from dataclasses import dataclass

from tools.guest import Guest

BUNDLES = "run/containerd/io.containerd.runtime.v2.task/k8s.io"
APPS = ("checkout", "product-catalog", "recommendation", "payment-gateway", "search-indexer")
NAMESPACES = ("production", "staging", "storefront", "data-platform")
SIDECAR = ("istio-proxy", "r.example/istio/proxyv2:1.24.2")


@dataclass(frozen=True)
class Container:
    path: str
    id: str
    name: str
    image: str


@dataclass(frozen=True)
class Pod:
    path: str
    uid: str
    name: str
    namespace: str
    sandbox: Container
    containers: tuple[Container, ...]


def make_pod(name: str, namespace: str, images: dict[str, str]) -> Pod:
    """A burstable pod under the systemd driver, whose paths are the longer kind."""
    rng = random.Random(f"{namespace}/{name}")
    uid = str(uuid.UUID(bytes=rng.randbytes(16), version=4))
    unit = f"kubepods-burstable-pod{uid.replace('-', '_')}.slice"
    path = f"/kubepods.slice/kubepods-burstable.slice/{unit}"

    def container(name: str, image: str) -> Container:
        digits = rng.randbytes(32).hex()
        return Container(f"{path}/cri-containerd-{digits}.scope", digits, name, image)

    sandbox = container("POD", "registry.example/pause:3.10")
    return Pod(path, uid, name, namespace, sandbox, tuple(container(*i) for i in images.items()))


def make_node(containers: int, *, sidecars: bool = True) -> list[Pod]:
    """Pods of one application container and perhaps a sidecar. Sandboxes come on top."""
    rng = random.Random(1)
    pods = []
    for _ in range(containers // (1 + sidecars)):
        app = rng.choice(APPS)
        images = {app: f"europe-docker.pkg.dev/example/apps/{app}:v1.{rng.randrange(99)}.0"}
        name = f"{app}-{rng.randbytes(5).hex()}-{rng.randbytes(3).hex()[:5]}"
        pods.append(make_pod(name, rng.choice(NAMESPACES), images | dict([SIDECAR] * sidecars)))
    return pods


def bundle(pod: Pod, container: Container) -> bytes:
    annotations = {
        "container-type": "sandbox" if container is pod.sandbox else "container",
        "sandbox-id": pod.sandbox.id,
        "sandbox-name": pod.name,
        "sandbox-namespace": pod.namespace,
        "sandbox-uid": pod.uid,
    }
    if container is not pod.sandbox:
        annotations |= {"container-name": container.name, "image-name": container.image}
    prefixed = {f"io.kubernetes.cri.{key}": value for key, value in annotations.items()}
    return json.dumps({"ociVersion": "1.1.0", "annotations": prefixed}).encode()


def create(guest: Guest, pods: list[Pod]) -> None:
    """Makes the pods' files and then their cgroups, with no tasks in them."""
    containers = [(pod, container) for pod in pods for container in (pod.sandbox, *pod.containers)]
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", format=tarfile.GNU_FORMAT) as tar:
        for pod, container in containers:
            member = tarfile.TarInfo(f"{BUNDLES}/{container.id}/config.json")
            member.size = len(data := bundle(pod, container))
            tar.addfile(member, io.BytesIO(data))
    guest.run("tar -x -C /", stdin=archive.getvalue())
    paths = "".join(f".{container.path}\n" for _, container in containers)
    guest.run("cd /sys/fs/cgroup && xargs mkdir -p", stdin=paths)
