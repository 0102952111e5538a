# SPDX-License-Identifier: MIT
"""Single events on the test PMU: their rates and scales, and those that a machine cannot count."""

import pytest
from pytest import approx

from tests.guest.stand_in import (
    CONF,
    DEFAULTS,
    assert_right,
    cpu_time,
    hold,
    on,
    stat,
    stat_command,
    states,
    status,
)
from tests.scraping import scrape, start_exporter


@on("skylake", "sapphire-rapids", "alder-lake", "zen4", "neoverse-v1", slow=True)
def test_defaults_beside_the_watchdog(guest):
    core, mix = guest.model.core, {"instructions": 700, "cache-misses": 400}
    guest.daemon()
    guest.run(f"workload -c a spin 200 & workload -c b -m {core.mix(mix)} spin 200; wait")
    a, b = guest.json("cgperf read a b --json")["cgroups"]
    assert_right(a["counters"], DEFAULTS, core, cpu_time(guest, "a"))
    assert_right(b["counters"], DEFAULTS, core, cpu_time(guest, "b"), mix)
    assert status(guest)["cpu_id"] == guest.model.cpuid


def csv_row(guest, event, command, target="-G a"):
    """The value and unit that `stat` prints."""
    text = guest.run(stat_command(event, command, target, "-x';'")).stderr
    [row] = [line.split(";") for line in text.splitlines() if f";{event};" in line]
    return float(row[0]), row[1]


@on("skylake", slow=True)
def test_scale_without_a_unit(guest):
    guest.daemon()
    guest.cgroup("a")
    value, unit = csv_row(guest, "topdown-total-slots", "workload -c a spin 100")
    raw = guest.model.core.count("topdown-total-slots", cpu_time(guest, "a"))
    assert (value, unit) == (approx(2 * raw, rel=0.01), "")


@on("skylake", slow=True)
@pytest.mark.parametrize("first", ["alias", "code"])
def test_users_of_one_counter_each_have_their_scale(guest, first):
    names = {"alias": "topdown-total-slots", "code": "r20003c"}
    [second] = names.keys() - {first}
    guest.daemon("-e", names[first])
    guest.cgroup("a")
    value, _ = csv_row(guest, names[second], "workload -c a spin 100")
    raw = guest.model.core.count("r20003c", cpu_time(guest, "a"))
    assert value == approx(raw * (2 if second == "alias" else 1), rel=0.01)


@on("zen4")
def test_another_cpus_events_do_not_stop_the_daemon(guest):
    foreign = ["LLC-load-misses", "topdown-retiring", "uops_issued.any", "cpu_atom/cycles/"]
    guest.put(CONF, f"[Counters]\nEvents=cycles,{','.join(foreign)}\n")
    guest.run("cgperfd --check")
    daemon = guest.daemon()
    counters, ns = stat(guest)
    assert_right(counters, ["cycles"], guest.model.core, ns)
    for name in foreign:
        assert counters[name]["state"] == "not-supported"
        assert name in daemon.log

    guest.put(CONF, "[Counters]\nEvents=cylces\n")
    checked = guest.run("cgperfd --check", check=False)
    assert checked.status != 0
    assert '"cycles"' in checked.stderr


@on("zen4", slow=True)
def test_a_metric_gives_the_cpus_type(guest):
    guest.daemon()
    samples = scrape(start_exporter(guest)).samples
    assert any(guest.model.cpuid in sample.labels.values() for sample in samples)


@on("sapphire-rapids", "neoverse-v1", slow=True)
def test_pmu_that_needs_exclude_guest(guest):
    guest.set_pmu("needs-exclude-guest 1")
    guest.daemon()
    counters, ns = stat(guest)
    assert_right(counters, DEFAULTS, guest.model.core, ns)
    assert "virtual machines" in states(guest)["cycles"]["note"]

    # Leaving guests out of this one would leave nothing.
    counters, _ = stat(guest, "cycles:G")
    assert counters["cycles:G"]["state"] == "not-supported"


def assert_unsupported(guest, event, word):
    hold(guest, event)
    assert word in states(guest)[event].get("reason", "")
    counters, _ = stat(guest, event, "workload -c a spin 10")
    assert (counters[event]["state"], counters[event]["value"]) == ("not-supported", None)


@on("skylake", "sapphire-rapids", slow=True)
def test_event_that_needs_pebs_is_not_a_counted_zero(guest):
    guest.daemon()
    assert_unsupported(guest, "mem-loads", "PEBS")


@on("zen4", "neoverse-v1", slow=True)
def test_filters_that_would_be_ignored_or_refused(guest):
    guest.daemon()
    assert_unsupported(guest, "cycles:I", "idle")
    assert_unsupported(guest, "cpu-clock:u", "clock")
    counters, ns = stat(guest, "cycles:u,cycles:k")
    cycles = guest.model.core.count("cycles", ns)
    values = [counters[name]["value"] for name in ("cycles:u", "cycles:k")]
    assert values == approx([0.75 * cycles, 0.25 * cycles], rel=0.01)
