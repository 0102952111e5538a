# SPDX-License-Identifier: MIT
"""Guests with systemd and Debian's container runtimes."""

from contextlib import contextmanager

from tests.harness import TestGuest
from tools import debian
from tools.arch import NATIVE
from tools.qemu import Machine

RUNTIMES = ("catatonit", "containerd", "crun", "docker.io", "iptables", "podman", "runc", "uidmap")

# A runtime takes seconds to start under emulation, and far longer on a busy machine.
PATIENCE = 1800


@contextmanager
def runtime_guest(*more_disks):
    root = debian.disk([*debian.SYSTEMD, *RUNTIMES, "busybox-static"])
    machine = debian.with_disks(Machine(arch=NATIVE.name, memory=2048), root, *more_disks)
    with TestGuest(machine) as guest:
        debian.boot(guest)
        yield guest
        guest.check_kernel()
        guest.check_daemons()
