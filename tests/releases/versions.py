# SPDX-License-Identifier: MIT
"""An earlier release beside today's programs in one guest, and a small node for both to count."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from bench import kubernetes
from tests.guest.pmus import with_pmus
from tests.harness import wait_until
from tests.harness.varlink import Varlink
from tools import releases
from tools.guest import project
from tools.host import ROOT, call
from tools.payload import Payload

CONF = "/etc/cgperf/cgperfd.conf"
UNIT = "/system.slice/web.service"
POD = kubernetes.make_pod("cart-0", "shop", {"app": "r.example/cart:1"})
[CONTAINER] = POD.containers

# Each box is really the software PMU, counting one CPU's page faults.
UNCORE = "uncore_imc/reads/"
BOX = {"type": "1", "events/reads": "event=2", "events/reads.scale": "64", "events/reads.unit": "B"}


@dataclass(frozen=True)
class Version:
    """Put `env` before a command to run it with this version's programs and library."""

    source: Path
    programs: str
    libraries: str

    @property
    def env(self):
        return f"env PATH={self.programs}:$PATH LD_LIBRARY_PATH={self.libraries}"


def today(guest):
    return Version(ROOT, "/usr/sbin:/usr/bin:/usr/local/bin", project(guest.arch).libdir)


def install(guest, release):
    """Puts the release in /opt, with a print-api that is built on its header if it is native."""
    if reason := releases.why_missing(release):
        pytest.skip(reason)
    top = releases.installed(release, guest.arch)
    version = Version(top / "source", f"/opt/{release}/bin", f"/opt/{release}/lib")

    # Starting from today's files keeps the release's library out of the place of today's.
    payload = Payload(guest.arch, dict(project(guest.arch).files))
    payload.add(top / "usr/lib/libcgperf.so.0", f"{version.libraries}/libcgperf.so.0")
    for program in top.glob("usr/*bin/*"):
        payload.add(program, f"{version.programs}/{program.name}")
    if guest.arch.native:
        with tempfile.TemporaryDirectory() as directory:
            program = Path(directory, "print-api")
            call(
                *("gcc", "-D_GNU_SOURCE", f"-I{top}/usr/include", "-o", program),
                *(ROOT / "tests/releases/print-api.c", f"-L{top}/usr/lib", "-lcgperf"),
            )
            payload.add(program, f"{version.programs}/print-api")
    guest.load(payload)
    return version


def make_node(guest, events):
    """A pod, a unit and a configuration. Returns what to put before cgperfd."""
    guest.put(CONF, f"[Counters]\nEvents={events}\n[Cgroups]\nKeepRemovedSec=365d\n")
    guest.cgroup(UNIT)
    kubernetes.create(guest, [POD])
    if UNCORE not in events:
        return ""
    boxes = {f"uncore_imc_{n}": {**BOX, "cpumask": str(n)} for n in (0, 1)}
    return with_pmus(guest, {"software": {"type": "1"}, **boxes})


def connect_when_named(guest):
    client = Varlink(guest)
    wait_until(lambda: client.cgroup(CONTAINER.path)["container"].get("name"), "the names")
    return client
