# SPDX-License-Identifier: MIT
"""What the packaged services leave in Debian's journal."""

import json

import pytest

from tests.debian import PATIENCE, package_guest
from tests.harness import CGROUP, SOCKET, wait_until
from tools import debian, debs

pytestmark = pytest.mark.slow


def entries(guest, match):
    command = f"journalctl --sync; journalctl --all -o json {match}"
    return [json.loads(line) for line in guest.run(command, timeout=PATIENCE).stdout.splitlines()]


def test_messages_have_fields_and_tenants_can_neither_forge_nor_flood():
    with package_guest() as guest:
        guest.put("/etc/cgperf/cgperfd.conf.d/small.conf", "[Cgroups]\nMaxCgroups=400\n")
        debian.install(guest, debs.build())
        guest.run("cgperf status && curl -fsS 127.0.0.1:9958/-/healthy", timeout=PATIENCE)
        [entry] = entries(guest, "_SYSTEMD_UNIT=cgperf-exporter.service")
        assert (entry["PRIORITY"], entry["CODE_FILE"]) == ("6", "exporter/listen.c")

        name = "a\rPRIORITY=0\x1b[2J"
        guest.cgroup(name)
        guest.run(f"chown 1000 '{CGROUP}/{name}'; workload -u 1000 mkdirs '{name}' 101")
        [entry] = wait_until(lambda: entries(guest, "CGPERF_UID=1000"), "the full table's warning")
        assert (entry["_TRANSPORT"], entry["_SYSTEMD_UNIT"]) == ("journal", "cgperfd.service")
        assert (entry["PRIORITY"], entry["SYSLOG_IDENTIFIER"]) == ("4", "cgperfd")
        assert entry["CGPERF_CGROUP"] == r"/a\x0dPRIORITY=0\x1b[2J"
        assert entry["MESSAGE"].startswith("no room to track more cgroups of user 1000")

        guest.spawn(f"workload -u 1001 bad-clients {SOCKET} 1524 idle").readline(PATIENCE)
        guest.run("cgperf status && systemctl stop cgperfd", timeout=PATIENCE)
        refusals = entries(guest, "CODE_FUNC=refuse_connection")
        n_logged = sum(entry.get("CGPERF_UID") == "1001" for entry in refusals)
        assert n_logged < 100
        assert n_logged + sum(int(entry.get("N_DROPPED", 0)) for entry in refusals) == 500
