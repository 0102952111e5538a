# SPDX-License-Identifier: MIT
"""Whom a cgroup waited behind, from a daemon whose list of culprits keeps changing."""

import random
from collections import Counter

import pytest

from tests.host.exporter_process import daemon_fixture, start_exporter_fixture  # noqa: F401
from tests.host.fake_daemon import SECOND, VarlinkError

BEHIND = "cgperf_cpu_wait_behind_seconds_total"
LISTED = 8


def reading(time_ns, wait):
    counter = {"state": "counted", "value": 0, "raw": 0, "enabled_ns": 0, "running_ns": 0}
    cgroup = {"id": 2, "path": "/db", "removed": False, "kind": "cgroup", "wait": wait}
    return {"time_ns": time_ns, "cgroups": [cgroup | {"counters": {"cpu-wait": counter}}]}


@pytest.mark.parametrize("seed", range(3))
def test_series_are_bounded_and_never_fall_or_jump(daemon, start_exporter, seed):
    rng, exporter = random.Random(seed), start_exporter()
    listed, truth, last, forgotten = Counter(), Counter(), {}, 0

    for step in range(1, 60):
        # The heaviest neighbour changes every 15 minutes.
        chief = f"/n{step // 15}"
        waits = Counter({f"/n{rng.randrange(20)}": rng.randrange(SECOND) for _ in range(4)})
        waits[chief] += 30 * SECOND
        listed.update(waits)
        truth.update(waits)
        truth["other"] += SECOND
        while len(listed) > LISTED:
            forgotten += listed.pop(min(listed, key=listed.get))

        wait = {
            "total_ns": truth.total(),
            "forgotten_ns": forgotten,
            "behind": [{"path": path, "ns": ns} for path, ns in listed.most_common()],
        }
        answer = reading(step * 60 * SECOND, wait)
        daemon.handlers["Read"] = lambda _, answer=answer: answer
        shown = {s.labels["behind"]: s.value for s in exporter.scrape().select(BEHIND)}

        assert len(shown) <= 7
        assert chief in shown
        assert shown["other"] == step
        for behind, seconds in shown.items():
            assert last.get(behind, 0) <= seconds <= truth[behind] / SECOND
        last |= shown
    assert forgotten > 0
    assert len(last) > 7


def test_daemon_from_before_cpu_wait_is_still_scraped(daemon, start_exporter):
    def refuse(parameters):
        if "wait" in parameters:
            raise VarlinkError("org.varlink.service.InvalidParameter", parameter="wait")

    daemon.handlers["Read"] = refuse
    assert start_exporter().scrape().seen("cgroup") == {"/"}
