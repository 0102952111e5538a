# SPDX-License-Identifier: MIT
"""What tests import; the fixtures are in tests/conftest.py. See docs/testing.md."""

from tests.harness.guest import CGROUP, SOCKET, Daemon, TestGuest, wait_until
from tools.kernels import SERIES

KERNELS = tuple(SERIES)

__all__ = ["CGROUP", "KERNELS", "SOCKET", "Daemon", "TestGuest", "wait_until"]
