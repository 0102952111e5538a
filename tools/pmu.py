# SPDX-License-Identifier: MIT
"""
Describes a machine to the test PMU, the driver in tests/pmu, and knows what it will count.
tools/pmu_models.py has the machines.
"""

import enum
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

KERNEL = "6.12-fixed"
CONTROL = "/proc/testpmu/control"

FIRST_FIXED = 32
INVALID = 2**64 - 1  # as the code of a generic event: refused with EINVAL, not ENOENT

HARDWARE = (
    *("cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses"),
    *("bus-cycles", "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles"),
)
CACHES = ("L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node")
OPERATIONS = (("load", "loads"), ("store", "stores"), ("prefetch", "prefetches"))

# perf_event_attr's type and config, by perf's name for the event.
GENERIC = {name: (0, config) for config, name in enumerate(HARDWARE)} | {
    f"{cache}-{f'{one}-misses' if miss else many}": (3, i | j << 8 | miss << 16)
    for i, cache in enumerate(CACHES)
    for j, (one, many) in enumerate(OPERATIONS)
    for miss in (0, 1)
}

# Events per microsecond, by event: a name or a code.
Rates = Mapping[str | int, int]


class Flag(enum.IntFlag):
    NONE = 0
    SLOTS = 1
    TOPDOWN = 2  # opens only in a group that the SLOTS event leads
    PEBS = 4  # counts nothing unless it is sampled precisely


@dataclass(frozen=True)
class Rule:
    """The counters that events can use where `code & mask` is in `first..last`; none refuses."""

    mask: int
    first: int
    last: int
    counters: int
    flags: Flag = Flag.NONE


@dataclass(frozen=True)
class Topdown:
    """Level 1, in per cent of the pipeline's slots."""

    retiring: int
    bad_speculation: int
    frontend_bound: int
    backend_bound: int

    def __post_init__(self) -> None:
        assert sum(vars(self).values()) == 100


@dataclass(frozen=True)
class Pmu:
    name: str
    style: str  # x86, hybrid, arm or uncore
    formats: Mapping[str, str]
    aliases: Mapping[str, str]  # the files in events/, with NAME.scale and NAME.unit
    general: int  # how many counters can take any event that no rule names
    fixed: int = 0
    rules: tuple[Rule, ...] = ()
    generic: Mapping[str, int] = field(default_factory=dict)
    caps: Mapping[str, str] = field(default_factory=dict)
    rates: Rates = field(default_factory=dict)
    base_rate: int = 100
    max_precise: int = 0
    cpus: range = range(0)  # of a core PMU
    span: int = 0  # how many CPUs share a box of an uncore PMU
    read_in_package: bool = False

    def encode(self, terms: str) -> dict[str, int]:
        """From "event=0x3c,umask=1" to the values of config, config1 and config2."""
        configs = {"config": 0, "config1": 0, "config2": 0}
        for term in terms.split(","):
            name, _, text = term.partition("=")
            config, _, spans = self.formats[name].partition(":")
            value = int(text or "1", 0)
            for span in spans.split(","):
                low, high = int(span.partition("-")[0]), int(span.rpartition("-")[2])
                configs[config] |= (value & (1 << high - low + 1) - 1) << low
                value >>= high - low + 1
        return configs

    def code(self, event: str | int) -> int:
        """What the driver knows an event by. That is a generic name, an alias, terms or rHEX."""
        if isinstance(event, int):
            return event
        if event in self.generic:
            return self.generic[event]
        if "=" not in (terms := self.aliases.get(event, event)):
            if not event.startswith("r"):
                raise KeyError(f"{self.name} has no event {event}")
            return int(event[1:], 16)
        configs = self.encode(terms)
        extra = 0 if self.style == "arm" else configs["config1"]
        return configs["config"] ^ (extra << 40 | extra >> 24) % 2**64

    def rate(self, event: str | int, mix: Rates | None = None) -> int:
        """Events per microsecond, before any scale. A quarter is in the kernel."""
        code = self.code(event)
        for rates in (mix or {}, self.rates):
            for name, rate in rates.items():
                if self.code(name) == code:
                    return rate
        return self.base_rate + code % 997 * 389 % 997

    def count(self, event: str | int, ns: float, mix: Rates | None = None) -> float:
        """What the event counts in that time: a task's on a CPU, or for uncore any."""
        return self.rate(event, mix) * ns / 1000

    def mix(self, rates: Rates) -> str:
        """The rates as `workload -m` and the driver take them. Commas join those of two PMUs."""
        return ",".join(f"{self.name}/{self.code(e):#x}={rate}" for e, rate in rates.items())

    def describe(self) -> Iterator[str]:
        every_bit = ",".join(f"{name}=-1" for name in self.formats)
        yield f"pmu {self.name} {self.style}"
        yield f"raw-type {int(self.name in ('cpu', 'cpu_core'))}"
        yield f"code-mask {self.encode(every_bit)['config']}"
        yield f"max-precise {self.max_precise}"
        yield f"base-rate {self.base_rate}"
        yield f"span {self.span}"
        yield f"read-in-package {int(self.read_in_package)}"
        yield "cpus " + ",".join(map(str, self.cpus))
        for r in (*self.rules, Rule(0, 0, 0, (1 << self.general) - 1)):
            yield f"rule {r.mask} {r.first} {r.last} {r.counters} {int(r.flags)}"
        for name, code in self.generic.items():
            yield f"generic {GENERIC[name][0]} {GENERIC[name][1]} {code}"
        directories = {"format": self.formats, "events": self.aliases, "caps": self.caps}
        for directory, files in directories.items():
            yield from (f"file {directory}/{name} {text}" for name, text in files.items())


@dataclass(frozen=True)
class Model:
    cpuid: str  # as in PERF_CPUID
    pmus: tuple[Pmu, ...]

    @property
    def cores(self) -> list[Pmu]:
        return [pmu for pmu in self.pmus if pmu.style != "uncore"]

    @property
    def core(self) -> Pmu:
        """The core PMU; of a hybrid CPU, that of the big cores."""
        return self.cores[0]

    def __getitem__(self, name: str) -> Pmu:
        return {pmu.name: pmu for pmu in self.pmus}[name]

    def describe(self) -> str:
        """What to write to CONTROL."""
        lines = [line for pmu in self.pmus for line in pmu.describe()]
        rates = ",".join(pmu.mix(pmu.rates) for pmu in self.pmus if pmu.rates)
        return "\n".join([*lines, f"start {rates}", ""])
