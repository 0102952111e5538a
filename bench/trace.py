# SPDX-License-Identifier: MIT
"""Follows one context switch of a guest instruction by instruction, in QEMU's log."""

import re
import tempfile
import time
from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

from bench.place import ExactGuest

LINE = 64
MARKS = ("__switch_to_asm", "cpu_switch_to")  # On x86-64, and on arm64.

# At some 1.4 kB for each instruction, this holds a few switches of the dearest contender.
LOG_SIZE = 100_000_000

EXECUTED = re.compile(r"^Trace \d+: \w+ \[\w+/(\w+)/", re.MULTILINE)
CODE = re.compile(r"^0x([0-9a-f]+): +(?:[0-9a-f]{2} )+ *([a-z].*)$", re.MULTILINE)
STATE = re.compile(r"^RAX=.*?^GS =\w+ (\w+)", re.MULTILINE | re.DOTALL)
REGISTER = re.compile(r"\b(R\w+) ?=(\w{16})")
OPERAND = re.compile(r"(%gs:)?(-?(?:0x)?[0-9a-f]*)\((?:%(\w+))?(?:, ?%(\w+)(?:, ?(\d))?)?\)")
ABSOLUTE = re.compile(r"%gs:(0x[0-9a-f]+)(?![0-9a-f(])")
SIZE = re.compile(r"^0x([0-9a-f]+): +((?:[0-9a-f]{2} )+)", re.MULTILINE)


@dataclass(frozen=True)
class Switch:
    """All that runs from one switch to the next."""

    functions: Counter[str]  # Instructions.
    data_lines: int
    code_lines: int


def addresses(text: str, registers: dict[str, int], gs: int) -> Iterator[int]:
    """Where the instruction reads or writes. RIP must be that of the next one."""
    if text.startswith(("lea", "nop", "prefetch")) and not text.startswith("leave"):
        return
    if text.startswith(("push", "pop", "call", "ret", "leave")):
        yield registers["RSP"]
    for offset in ABSOLUTE.findall(text):
        yield gs + int(offset, 16)
    for segment, offset, base, index, scale in OPERAND.findall(text):
        yield (
            (gs if segment else 0)
            + int(offset or "0", 16)
            + registers.get(base.upper(), 0)
            + registers.get(index.upper(), 0) * int(scale or "1")
        )


class Symbols:
    def __init__(self, place: ExactGuest) -> None:
        lines = place.run("cat /proc/kallsyms").splitlines()
        self.table = sorted((int(line.split()[0], 16), line.split()[2]) for line in lines)
        self.mark = next(address for address, name in self.table if name in MARKS)

    def function_at(self, address: int) -> str:
        name = self.table[bisect(self.table, (address, "~")) - 1][1]
        return re.sub(r"^bpf_prog_[0-9a-f]{16}_", "", name)


def median_span(marks: list[int]) -> slice:
    """A switch of the median length, and so one that no interrupt came into."""
    spans = sorted(pairwise(marks), key=lambda span: span[1] - span[0])
    return slice(*spans[(len(spans) - 1) // 2])


class Tracer:
    def __init__(self, place: ExactGuest) -> None:
        self.place = place
        # QEMU shows an instruction only when it first translates it, so these outlast a trace.
        self.texts: dict[int, str] = {}
        self.sizes: dict[int, int] = {}
        place.run("echo 1 >/proc/sys/net/core/bpf_jit_kallsyms")

    def monitor(self, *lines: str) -> None:
        for line in lines:
            self.place.guest.qemu.command("human-monitor-command", **{"command-line": line})

    def record(self, workload: str, items: str, size: int) -> str:
        one_by_one = "one-insn-per-tb {0}", "singlestep {0}"  # Its name from QEMU 8.1, and before.
        process = self.place.guest.spawn(workload)
        self.place.run("usleep 50000")
        with tempfile.NamedTemporaryFile() as file:
            log = Path(file.name)
            self.monitor(*(command.format("on") for command in one_by_one))
            self.monitor(f"logfile {log}", f"log {items},nochain")
            with self.place.guest.running():
                while log.stat().st_size < size:
                    time.sleep(0.05)
            self.monitor("log none", *(command.format("off") for command in one_by_one))
            self.place.run(f"kill -KILL -{process.pid}")
            process.wait(check=False)
            return log.read_text()

    def learn(self, log: str) -> None:
        self.texts |= {int(address, 16): text for address, text in CODE.findall(log)}
        # An instruction of over eight bytes goes on in a second line.
        pieces = {int(address, 16): len(code) // 3 for address, code in SIZE.findall(log)}
        for address in pieces.keys() & self.texts.keys():
            size = pieces[address]
            goes_on = size == 8 and address + 8 not in self.texts
            self.sizes[address] = size + (pieces.get(address + 8, 0) if goes_on else 0)

    def functions(self, workload: str) -> Counter[str]:
        """The kernel's instructions in one switch, on any architecture."""
        symbols = Symbols(self.place)
        log = self.record(workload, "exec", LOG_SIZE // 10)
        # QEMU logs an instruction twice if it turns out to read a device.
        path = [int(address, 16) for address, _ in groupby(EXECUTED.findall(log))]
        span = median_span([i for i, address in enumerate(path) if address == symbols.mark])
        return Counter(symbols.function_at(address) for address in path[span] if address >> 63)

    def trace(self, workload: str) -> Switch:
        """Only on x86-64."""
        symbols = Symbols(self.place)
        log = self.record(workload, "cpu,in_asm", LOG_SIZE)
        self.learn(log)
        states = list(STATE.finditer(log))
        marks = [i for i, state in enumerate(states) if f"RIP={symbols.mark:x}" in state[0]]

        functions: Counter[str] = Counter()
        data, code = set[int](), set[int]()
        for state in states[median_span(marks)]:
            registers = {name: int(value, 16) for name, value in REGISTER.findall(state[0])}
            if (rip := registers.get("RIP", 0)) < 1 << 63:
                continue
            functions[symbols.function_at(rip)] += 1
            code.add(rip // LINE)
            registers["RIP"] += self.sizes[rip]
            for address in addresses(self.texts[rip], registers, int(state[1], 16)):
                data.add(address % (1 << 64) // LINE)
        return Switch(functions, len(data), len(code))
