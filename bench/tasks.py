# SPDX-License-Identifier: MIT
"""What counting by thread adds to a context switch, beside perf's ways of counting a process."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from bench.contenders import HOLD, PROLOGUE, SOFTWARE
from bench.figure import Figure
from bench.place import PATIENCE, ExactGuest, ScriptError, exact_guest
from tools.guest import Process

SOCKET = "/run/cgperf/io.cgperf.Counters"

# A measurement repeats within this share of a switch.
NOISE = 0.001


class Threads:
    """Two threads of one process, which wake each other."""

    def __init__(self, place: ExactGuest) -> None:
        self.process = place.guest.spawn("exec workload -c threads tasks pingpong")
        self.process.readline(PATIENCE)
        self.rounds = place.switches // 2

    def play(self) -> float:
        self.process.write(f"{self.rounds}\n")
        return float(self.process.readline(PATIENCE))

    def switch(self) -> float:
        return median(self.play() for _ in range(3))


@contextmanager
def counting(place: ExactGuest, **parameters: object) -> Iterator[None]:
    def call(client: Process, method: str, arguments: object) -> str:
        request = {"method": f"io.cgperf.Counters.{method}", "parameters": arguments}
        client.write(json.dumps(request) + "\n")
        reply = client.readline(PATIENCE)
        if '"error"' in reply:
            raise ScriptError(reply)
        return reply

    client = place.guest.spawn(f"exec workload tasks talk {SOCKET}")
    client.readline(PATIENCE)
    call(client, "CountTasks", parameters | {"per": "thread"})
    place.run("sleep 3")
    yield
    tasks = json.loads(call(client, "Read", {"cgroups": False}))["parameters"]["tasks"]
    client.close_stdin()
    client.wait()
    switches = sum(task["counters"]["context-switches"]["value"] for task in tasks)
    if parameters.get("pids") != [1] and switches < place.switches:
        raise ScriptError("cgperfd did not count the threads")


def perf(pid: int, flag: str) -> str:
    return f"""
        perf stat -x, -o $dir/counts -e {shlex.quote(SOFTWARE)} {flag} -p {pid} -- sh -c '{HOLD}'
        grep -q '^[0-9.]*[1-9].*,context-switches,' $dir/counts || fail it counted nothing
    """


def measure() -> Iterator[Figure]:
    """What is added to a switch between two threads, with 4 software events."""
    daemon = f"""
        cgperfd --config /dev/null -e {shlex.quote(SOFTWARE)} & pids=$!
        until cgperf status >/dev/null 2>&1; do kill -0 $! 2>/dev/null || exit 1; sleep 1; done
        {HOLD}
    """
    cost: dict[str, float] = {}
    with exact_guest() as place:
        threads = Threads(place)
        nothing = threads.switch()
        with place.hold(PROLOGUE + daemon):
            cost["before"] = threads.switch()
            with counting(place, pids=[threads.process.pid]):
                cost["pid"] = threads.switch()
            with counting(place, targets=["/threads"]):
                cost["target"] = threads.switch()
            with counting(place, pids=[1], inherit=False):
                cost["bystanders"] = threads.switch()
            place.run("sleep 3")
            cost["after"] = threads.switch()
        for name, flag in ("bperf", "--bpf-counters"), ("events", ""):
            with place.hold(PROLOGUE + perf(threads.process.pid, flag)):
                cost[name] = threads.switch()

    for name, description in {
        "before": "cgperfd, before anyone has asked for tasks",
        "after": "cgperfd, when nobody asks any more",
        "pid": "cgperfd, counting them by pid",
        "target": "cgperfd, counting them by their cgroup",
        "bystanders": "cgperfd, counting other tasks",
        "bperf": "perf stat --bpf-counters -p",
        "events": "perf stat -p",
    }.items():
        yield Figure(name, description, round(cost[name] - nothing), place.unit)

    left = cost["after"] / cost["before"]
    yield Figure("left_over", "a whole switch afterwards, to before", left, "times", 1 + NOISE)
    for name, how in ("pid", "by pid"), ("target", "by cgroup"):
        ratio = (cost[name] - nothing) / (cost["bperf"] - nothing)
        yield Figure(f"ratio_{name}", f"cgperfd {how}, to --bpf-counters", ratio, "times", 0.5)
