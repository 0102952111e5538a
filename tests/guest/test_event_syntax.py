# SPDX-License-Identifier: MIT
"""The event parser against the attributes that `perf stat -vv` prints."""

import json
import re
import shlex
from pathlib import Path

import pytest

MACHINES = Path(__file__).parent.parent / "events" / "machines"
DEVICES = "/sys/bus/event_source/devices"
MARK = 0x5EED

HARDWARE = """
    cycles cpu-cycles instructions cache-references cache-misses branches branch-instructions
    branch-misses bus-cycles stalled-cycles-frontend idle-cycles-frontend stalled-cycles-backend
    idle-cycles-backend ref-cycles
"""
SOFTWARE = """
    cpu-clock task-clock page-faults faults context-switches cs cpu-migrations migrations
    minor-faults major-faults alignment-faults emulation-faults dummy bpf-output cgroup-switches
    software/config=3/ software/config=0x2,name=x/u sched:sched_switch sched:sched_wakeup:k
"""
CACHE = """
    L1-dcache-loads L1-dcache-load-misses L1-dcache-stores L1-dcache-store-misses
    L1-dcache-prefetches L1-dcache-prefetch-misses l1-d-read l1d-write-miss L1-data-refs
    L1-icache-loads L1-icache-load-misses l1-i-speculative-read l1i-speculative-load-misses
    L1-instruction-Reference LLC LLC-loads LLC-load-misses LLC-stores LLC-misses L2-ops
    LLC-misses-prefetch dTLB-loads dTLB-store-misses d-tlb-access Data-TLB-miss iTLB-loads
    iTLB-load-misses i-tlb-read-refs Instruction-TLB branch-loads branch-load-misses bpu-misses
    btb-read bpc node-loads node-store-misses node-prefetches
"""
RAW = "r0 r11 r01c2 r1A8 rdeadbeef r8:u r11/name=x/"
MODIFIERS = """
    cycles:u cycles:k cycles:h cycles:uk cycles:ukh cycles:kh cycles:G cycles:H cycles:GH cycles:uG
    cycles:uH cycles:I cycles:D cycles:e cycles:S cycles:p cycles:ppp cycles:uDe faults:u faults:k
    LLC-loads:k cycles/name=x/ cycles/period=1000/u instructions/config1=2,config2=3/
    cycles/name='a,b:c=d'/k {cs,faults} {cs,faults}:u {cs:u,faults}:k {cs:k,faults:u}:H
    {cs,faults}:W label{cs,faults}:G cs,faults:u,{minor-faults,major-faults}:k
"""
ARM = """
    PMU/event=0x11/ PMU/event=17/ PMU/event=0x11/u PMU/event=0x11,long/ PMU/event=0x11,long=0/k
    PMU/long=1,event=0x8/ PMU/config=0x11/ PMU/config=0x11,config1=1/ PMU/r11/ PMU/r0x11/
    PMU/cpu_cycles/ PMU/cpu_cycles,long/ PMU/cpu_cycles,name=c/uk PMU/inst_retired/ PMU/sw_incr/
    PMU/CPU_CYCLES/ cpu_cycles inst_retired:u {cycles,instructions}:u
    {cycles,PMU/event=0x8/k}:D {cycles,instructions}:e
"""
SERVER = """
    cpu/event=0x3c,umask=0/ cpu/event=0xc2,umask=0x01,inv,cmask=16/ cpu/edge,event=010/k
    cpu/event=0xb7,umask=1,offcore_rsp=0x3fffc00001/ cpu/config=0x100,event=0x3c/ cpu/r1a8/
    cpu/cpu-cycles/ cpu/instructions/u cpu/cache-misses,cmask=1/ cpu/mem-loads/ mem-loads
    odd/event=0xabc/ odd/event=1,core=0xff/ odd/per_core,core=3/ odd/whole/ power/energy-pkg/
    uncore_imc/cas_count_read/ imc/cas_count_read/ uncore_imc_1/cas_count_read/ cas_count_read
    uncore_imc/event=4,umask=12/ uncore_imc_free_running/read/ uncore_cha_0/clockticks/
"""
# No cache events: on a hybrid machine perf refuses those that the kernel does not open.
HYBRID = """
    cycles instructions:u r1c2 cpu_core/cycles/ cpu_atom/branches/
    cpu_core/event=0xc0/ cpu_atom/event=0xc0,cmask=1/k cpu_atom/r1a8/ cs
"""


def opened_by_perf(output):
    """Each event's first attempt. After a failure, perf tries again with fewer attributes."""
    attrs, retry = [], False
    for block in output.split("perf_event_attr:\n")[1:]:
        fields = re.findall(r"^  (?:\{.*, )?(\w+)(?: \})? +(0x[0-9a-f]+|\d+)", block, re.MULTILINE)
        if not retry:
            attrs.append({name: int(value, 0) for name, value in fields})
        retry = bool(re.search("switching off|decreasing precise_ip|trying to fall back", block))
    return attrs


def comparable(attrs, spelling, fields):
    """Leaves out the differences that docs/events.md lists."""
    ignored = {"precise_ip"} | (
        set() if re.search(r"[:/]\w*[GH]\w*$", spelling) else {"exclude_guest"}
    )
    unique = {tuple((f, a[f]) for f in fields if a.get(f) and f not in ignored) for a in attrs}
    return sorted(unique)


def parse(guest, spellings, environment=""):
    result = guest.run(f"{environment} print-events {shlex.join(spellings)}")
    assert not result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def differences(guest, spellings, target=""):
    guest.install("linux-perf")
    ours = parse(guest, spellings)

    # perf is slow to start, so one run opens them all, with an event that marks the end of each.
    options = " ".join(f"-e {shlex.quote(s)} -e dummy/config2={MARK}/" for s in spellings)
    output = guest.run(
        f"perf stat -vv {target} {options} true 2>&1", check=False, timeout=600
    ).stdout
    theirs = [[]]
    for attr in opened_by_perf(output):
        if attr.get("config2") == MARK:
            theirs.append([])
        else:
            theirs[-1].append(attr)
    assert len(theirs) == len(spellings) + 1, output[-2000:]

    found = {}
    for spelling, attrs, opened in zip(spellings, ours, theirs[:-1], strict=True):
        mine, perfs = (comparable(side, spelling, attrs[0]) for side in (attrs, opened))
        if mine != perfs:
            found[spelling] = {"cgperf": mine, "perf": perfs}
    return found


def mount_machine(guest, name):
    """Covers the guest's PMUs with made-up ones, for both parsers."""
    script = [f"mount -t tmpfs tmpfs {DEVICES}"]
    for line in (MACHINES / f"{name}.sysfs").read_text().splitlines():
        if line[0] not in "#/":
            path, text = line.split(" ", 1)
            file = Path(DEVICES, path)
            if file.name in ("cpus", "cpumask"):
                text = "0"  # perf opens nothing on CPUs that the guest lacks.
            script.append(f"mkdir -p {file.parent}; echo {shlex.quote(text)} > {file}")
    guest.run("set -e\n" + "\n".join(script))


@pytest.mark.guest(arch="arm64", exact=True)
def test_agrees_with_perf_on_arm(guest, figure):
    pmu = guest.run(f"cd {DEVICES}; ls -d armv8*").stdout.strip()
    spellings = (HARDWARE + SOFTWARE + CACHE + RAW + MODIFIERS + ARM).replace("PMU", pmu).split()
    assert len(spellings) >= 100
    assert differences(guest, spellings) == {}
    figure("spellings that agree with perf", len(spellings))


@pytest.mark.guest(cpus=1, fresh=True, slow=True)
@pytest.mark.parametrize("name", ["server", "hybrid"])
def test_agrees_with_perf_on_made_up_pmus(guest, figure, name):
    spellings = {"server": SERVER, "hybrid": HYBRID}[name].split()
    mount_machine(guest, name)
    assert differences(guest, spellings, "-a") == {}
    figure("spellings that agree with perf", len(spellings))


@pytest.mark.guest(cpus=1, fresh=True, slow=True)
def test_field_replaces_the_alias_where_perf_ors_them(guest):
    mount_machine(guest, "server")
    [found] = differences(guest, ["cpu/mem-loads,ldlat=28/"], "-a").values()
    assert {side: dict(attr)["config1"] for side, [attr] in found.items()} == {
        "cgperf": 28,
        "perf": 28 | 3,
    }


def codes(events):
    return [
        [{name: value for name, value in a.items() if value} for a in attrs] for attrs in events
    ]


@pytest.mark.guest(arch="arm64", exact=True)
def test_libpfm_names_on_arm(guest):
    """The codes are those of the Arm architecture's common events."""
    [[refill], [user]] = codes(parse(guest, ["arm_ac57::L1D_CACHE_REFILL", "BRANCH_MISPRED:u"]))
    assert (refill.keys(), refill["config"] & 0xFFFF) == ({"type", "config"}, 0x03)
    assert user.keys() == {"type", "config", "exclude_kernel", "exclude_hv"}
    assert user["config"] & 0xFFFF == 0x10


@pytest.mark.guest(fresh=True)
def test_libpfm_names_of_uncore_events(guest):
    """libpfm4 reads the real /sys for these, so a unit test's tree will not do."""
    mount_machine(guest, "server")
    name = "UNC_M_CAS_COUNT:RD"
    spellings = [f"snbep_unc_imc0::{name}", name, f"uncore_imc/{name}/"]
    one, bare, as_term = codes(parse(guest, spellings, "LIBPFM_FORCE_PMU=snbep_unc_imc0"))
    assert one == [{"type": 20, "config": 0x304}]
    assert bare == as_term == [{"type": box, "config": 0x304} for box in (20, 21, 30)]
