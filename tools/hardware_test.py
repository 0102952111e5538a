# SPDX-License-Identifier: MIT
"""
Checks cgperf on this machine's own PMU, against work of a known size and plain perf events, and
prints a report to paste into a bug. It starts a daemon of its own, and works in cgroups named
cgperf-test-*. Stop cgperfd.service and other profilers first, since they hold counters.
"""

# This is run as root, so it imports nothing from the checkout and writes nothing there. It finds
# cgperfd, cgperf and workload on the PATH.

import argparse
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PMUS = Path("/sys/bus/event_source/devices")
TOP = f"cgperf-test-{os.getpid()}"
START_TIMEOUT = 120

# perf_event_attr.config of the generic events.
GENERIC = (
    "cycles",
    "instructions",
    "cache-references",
    "cache-misses",
    "branches",
    "branch-misses",
)
# No CPU has a fixed counter for these, so each takes a general one.
GENERAL_ONLY = list(itertools.product(GENERIC[2:], ("u", "k", "uk")))
LEVEL_1 = ("topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound")


class SkipError(Exception):
    """The machine lacks what a check needs."""


@dataclass(frozen=True)
class Row:
    what: str
    result: str  # ok, FAILED or skipped
    detail: str


def compare(what: str, got: float | None, expected: float, tolerance: float) -> Row:
    if got is None:
        return Row(what, "FAILED", f"not counted; expected {expected:,.0f}")
    error = got / expected - 1 if expected else float("inf") if got else 0
    detail = f"{got:,.0f} for {expected:,.0f}: {error:+.3%}, of {tolerance:.0%} allowed"
    return Row(what, "ok" if abs(error) <= tolerance else "FAILED", detail)


def run(*argv: str) -> str:
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


@contextmanager
def running(*argv: str) -> Iterator["subprocess.Popen[str]"]:
    pipe = subprocess.PIPE
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def read(path: str | Path) -> str:
    try:
        return Path(path).read_text().strip()
    except OSError:
        return ""


def cgroup_root() -> Path:
    unified = Path("/sys/fs/cgroup/unified")
    return unified if unified.exists() else unified.parent


def status() -> Any:
    return json.loads(run("cgperf", "status", "--json"))


def stat(events: Sequence[str], script: str, cgroups: Sequence[str] = "a") -> tuple[Any, str]:
    """Runs a script that knows the cgroups as $a and $b. Gives their counters, and its output."""
    paths = {name: f"{TOP}/{name}" for name in cgroups}
    for path in paths.values():
        (cgroup_root() / path).mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("r") as file:
        output = run(
            *("env", *(f"{name}={path}" for name, path in paths.items())),
            *("cgperf", "stat", "--json", "-o", file.name, "-e", ",".join(events)),
            *("-G", ",".join(f"/{path}" for path in paths.values()), "--", "sh", "-c", script),
        )
        reading = json.load(file)
    return dict(zip(paths, (c["counters"] for c in reading["cgroups"]), strict=True)), output


class Checks:
    """Each method whose name starts with check_ gives rows of the report."""

    def __init__(self, instructions: int) -> None:
        self.n = instructions
        self.pmus = [pmu for pmu in status().get("pmus", []) if pmu["cpus"]]
        allowed = os.sched_getaffinity(0)
        for pmu in self.pmus:
            spans = [[int(n) for n in span.split("-")] for span in pmu["cpus"].split(",")]
            cpus = {cpu for span in spans for cpu in range(span[0], span[-1] + 1)}
            pmu["cpu"] = min(cpus & allowed or cpus)

    def core_types(self) -> list[Any]:
        if not self.pmus:
            raise SkipError("this machine has no PMU")
        return self.pmus

    def plain(self, event: str, modifiers: str, pmu: Any) -> str:
        """For `workload count`. A hybrid CPU takes the core type in the config's upper half."""
        extended = int(read(PMUS / pmu["name"] / "type")) << 32 if len(self.pmus) > 1 else 0
        return f"0/{extended | GENERIC.index(event):x}:{modifiers}"

    def beside_plain(self, what: str, event: str, modifiers: str, work: str, within: float) -> Row:
        """Counts the same run with cgperf and with a task's own events."""
        name = f"{event}:{modifiers}"
        plain = ",".join(self.plain(event, modifiers, pmu) for pmu in self.core_types())
        if not self.supports(name):
            return Row(what, "skipped", f"this CPU has no {event}")
        counters, output = stat([name], f"workload count -t {plain} {work}")
        counts = json.loads(output).values()
        if sum(c["running_ns"] for c in counts) < 0.999 * max(c["enabled_ns"] for c in counts):
            return Row(what, "skipped", "the plain event was multiplexed: stop other profilers")
        return compare(what, counters["a"][name]["value"], sum(c["raw"] for c in counts), within)

    def supports(self, event: str) -> bool:
        return bool(stat([event], ":")[0]["a"][event]["state"] != "not-supported")

    def share_of_a_group(self, pmu: Any, size: int) -> float:
        """For how much of the time another program's group counts."""
        group = "+".join(self.plain(*event, pmu) for event in GENERAL_ONLY[:size])
        work = ("workload", "loop", str(self.n // 10))
        pinned = ("workload", "-p", str(pmu["cpu"]), "exec")
        [first, *_] = json.loads(run(*pinned, "workload", "count", "-t", group, *work)).values()
        return float(first["running_ns"] / first["enabled_ns"])

    def check_page_faults(self) -> Iterator[Row]:
        counters, _ = stat(["page-faults"], "workload -c $a fault 20000")
        yield compare("page faults", counters["a"]["page-faults"]["value"], 20000, 0.01)

    def check_known_instructions(self) -> Iterator[Row]:
        for pmu in self.core_types():
            work = f"workload -p {pmu['cpu']} -c $%s loop %d"
            script = f"{work % ('a', self.n)} & {work % ('b', self.n // 2)}; wait"
            counters, _ = stat(["instructions:u"], script, "ab")
            for name, truth in ("a", self.n), ("b", self.n // 2):
                what = f"instructions of cgroup {name}, one of two on a {pmu['name']} CPU"
                yield compare(what, counters[name]["instructions:u"]["value"], truth, 0.01)

    def check_plain_events(self) -> Iterator[Row]:
        for pmu in self.core_types():
            work = f"workload -p {pmu['cpu']} -c $a"
            for event in "cycles", "instructions", "branches":
                what = f"{event}:u against a plain event, on {pmu['name']}"
                yield self.beside_plain(what, event, "u", f"{work} loop {self.n}", 0.01)
            what = f"cache-misses against a plain event, on {pmu['name']}"
            faults = f"{work} fault {self.n // 10000}"
            yield self.beside_plain(what, "cache-misses", "uk", faults, 0.05)

    def check_frequent_switches(self) -> Iterator[Row]:
        self.core_types()
        bursts = max(self.n // 10**7, 100)  # With fewer, starting the process would show.
        counters, _ = stat(["instructions:u"], f"workload -c $a bursts {bursts} 1000000 500")
        got = counters["a"]["instructions:u"]["value"]
        yield compare("instructions of a task that often sleeps", got, bursts * 10**6, 0.01)

    def check_moves_between_core_types(self) -> Iterator[Row]:
        if len(self.core_types()) == 1:
            raise SkipError("this CPU has one core type")
        hops = [f"workload -p {pmu['cpu']} loop {self.n // 4}" for pmu in self.pmus] * 2
        work = f"workload -c $a exec sh -c '{'; '.join(hops)}'"
        yield self.beside_plain("cycles:u over all core types", "cycles", "u", work, 0.01)

    def check_multiplexing(self) -> Iterator[Row]:
        cpu = self.core_types()[0]["cpu"]
        events = [f"{event}:{modifiers}" for event in GENERIC for modifiers in ("u", "k", "uk")]
        counters, _ = stat(events, f"workload -p {cpu} -c $a loop {4 * self.n}")
        # The loop has a branch in every hundred instructions.
        for name, truth in ("instructions:u", 4 * self.n), ("branches:u", 4 * self.n / 100):
            counter = counters["a"][name]
            if counter["state"] != "not-supported":
                share = counter["running_ns"] / counter["enabled_ns"]
                what = f"{name} among {len(events)} events, counted {share:.0%} of the time"
                yield compare(what, counter["value"], truth, 0.03)

    def check_topdown(self) -> Iterator[Row]:
        pmus = [pmu for pmu in self.core_types() if (PMUS / pmu["name"] / "events/slots").exists()]
        if not pmus:
            raise SkipError("this CPU has no `slots` event")
        for pmu in pmus:
            slots, *parts = (f"{pmu['name']}/{event}/" for event in ("slots", *LEVEL_1))
            counters, _ = stat([slots, *parts], f"workload -p {pmu['cpu']} -c $a loop {self.n}")
            values = [counters["a"][name]["value"] for name in parts]
            total = None if None in values else sum(values)
            what = "the four top-down events add up to slots"
            yield compare(what, total, counters["a"][slots]["value"] or 0, 0.02)

    def check_free_counters_and_pause(self) -> Iterator[Row]:
        pmu = self.core_types()[0]

        def gets(what: str, size: int) -> Row:
            share = self.share_of_a_group(pmu, size)
            return Row(what, "ok" if share > 0.99 else "FAILED", f"it ran {share:.1%} of the time")

        holding = ("--", "sh", "-c", "echo; read -r _")
        events = "cache-misses,branch-misses"
        with running("cgperf", "stat", "-a", "-o", os.devnull, "-e", events, *holding) as client:
            assert client.stdout
            client.stdout.readline()
            [now] = [entry for entry in status()["pmus"] if entry["name"] == pmu["name"]]
            if free := now["free"]:
                yield gets(f"another tool's group gets the {free} free counters", free)
            run("cgperf", "pause")
            try:
                size = free + now["clients"]
                yield gets(f"in a pause it gets {size}", size)
            finally:
                run("cgperf", "resume")

    def check_dead_group(self) -> Iterator[Row]:
        pmu = self.core_types()[0]
        hog = ("-P", "-C", str(pmu["cpu"]), self.plain("branch-misses", "uk", pmu))
        members = [f"{pmu['name']}/{e}/{m}" for e, m in GENERAL_ONLY[: pmu["counters"]]]
        work = f"sleep 3; cgperf status --json; workload -p {pmu['cpu']} -c $a loop {self.n}"
        with running("workload", "count", *hog) as holder:
            assert holder.stdin and holder.stdout
            print(file=holder.stdin, flush=True)
            holder.stdout.readline()
            counters, output = stat(["{" + ",".join(members) + "}", "instructions:u"], work)

        [event] = [e for e in json.loads(output)["events"] if e["name"] == members[0]]
        what = f"a group of {len(members)} that cannot get its counters is closed"
        result = {"not-counted": "ok", "not-supported": "skipped"}.get(event["state"], "FAILED")
        yield Row(what, result, event.get("reason", event["state"]))
        raw = counters["a"]["instructions:u"]["raw"]
        yield compare("instructions beside that group, unscaled", raw, self.n, 0.01)

    def check_energy(self) -> Iterator[Row]:
        if not (terms := read(PMUS / "power/events/energy-pkg")):
            raise SkipError("this machine has no power/energy-pkg/")
        plain = f"power/{terms.removeprefix('event=')}"
        first_cpu = read(PMUS / "power/cpumask").replace("-", ",").partition(",")[0]
        with tempfile.NamedTemporaryFile("r") as file:
            output = run(
                *("cgperf", "stat", "--json", "-a", "-o", file.name, "-e", "power/energy-pkg/"),
                *("--", "workload", "count", "-C", first_cpu, plain, "sleep", "5"),
            )
            got = json.load(file)["uncore"][0]["counter"]["value"]
        what = "the first socket's energy against a plain event"
        yield compare(what, got, json.loads(output)[plain]["raw"], 0.05)

    def rows(self) -> Iterator[Row]:
        for name in [name for name in vars(Checks) if name.startswith("check_")]:
            check: Callable[[], Iterator[Row]] = getattr(self, name)
            what = name.removeprefix("check_").replace("_", " ")
            try:
                yield from check()
            except SkipError as reason:
                yield Row(what, "skipped", str(reason))
            except subprocess.CalledProcessError as error:
                yield Row(what, "FAILED", " ".join(error.stderr.split()) or str(error))


def describe_machine() -> Iterator[str]:
    daemon = status()
    virtual = " hypervisor" in read("/proc/cpuinfo")
    yield f"- cgperf {daemon['version']} on Linux {daemon['kernel']}, {os.uname().machine}"
    yield f"- CPU {daemon.get('cpu_id', 'unknown')}, CPUs {daemon['cpus']}" + ", virtual" * virtual
    yield f"- nmi_watchdog={read('/proc/sys/kernel/nmi_watchdog') or 'absent'}"
    yield f"- running times from the {daemon['time_source']}"
    for pmu in daemon.get("pmus", []):
        facts = ", ".join(f"{key} {value}" for key, value in pmu.items() if key != "name")
        yield f"- {pmu['name']}: {facts}"


@contextmanager
def private_daemon(directory: Path) -> Iterator[None]:
    socket = os.environ["CGPERF_SOCKET"] = str(directory / "socket")
    argv = ["cgperfd", "--config", os.devnull, "--socket", socket, "-e", "cpu-clock"]
    with (directory / "log").open("w") as log, subprocess.Popen(argv, stderr=log) as daemon:
        try:
            deadline = time.monotonic() + START_TIMEOUT
            while subprocess.run(["cgperf", "status"], capture_output=True, check=False).returncode:
                if daemon.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"cgperfd did not start:\n{read(directory / 'log')}")
                time.sleep(0.1)
            yield
        finally:
            daemon.terminate()


def remove_cgroups() -> None:
    """After an interruption, a workload may still be on its way out."""
    top = cgroup_root() / TOP
    for path in (*top.glob("*/"), top):
        for _ in range(100):
            for pid in read(path / "cgroup.procs").split():
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            with suppress(OSError):
                path.rmdir()
            if not path.exists():
                break
            time.sleep(0.05)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="./run test --host", description=__doc__)
    parser.add_argument(
        "--millions",
        type=int,
        default=40_000,
        metavar="N",
        help="of instructions in each workload (default: %(default)s)",
    )
    if (millions := parser.parse_args(argv).millions) < 100:
        parser.error("--millions must be at least 100, or starting a process outweighs the work")
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda number, _: sys.exit(128 + number))

    results = []
    with tempfile.TemporaryDirectory(prefix="cgperf-") as name, private_daemon(Path(name)):
        try:
            print(*describe_machine(), "", "| check | result | detail |", "|---|---|---|", sep="\n")
            for row in Checks(millions * 10**6).rows():
                print(f"| {row.what} | {row.result} | {row.detail} |", flush=True)
                results.append(row.result)
        finally:
            remove_cgroups()
            print("\ncgperfd's log:\n```", read(Path(name, "log")), "```\n", sep="\n")

    passed, failed, skipped = map(results.count, ("ok", "FAILED", "skipped"))
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
