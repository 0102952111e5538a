# SPDX-License-Identifier: MIT
"""-M, --topdown and -d, on made-up metrics."""

import json
import re

import pytest

from tests.host.fake_daemon import CACHE, VarlinkError, metric


@pytest.fixture(autouse=True)
def metrics(fake):
    branching = "100 * branches / instructions", "branches", "instructions"
    fake.metrics = [
        metric("tma_branching", *branching, unit="%", groups=["topdown"]),
        metric("cpi", "cycles / instructions", "cycles", "instructions", threshold="cycles > 2e9"),
        metric("busy", "cycles / duration_time", "cycles", host_only="it needs both threads"),
        metric("exotic", None, reason="this CPU lacks exotic.event"),
    ]


def test_metrics_follow_their_events(cgperf, fake):
    fake.shares["branches"] = 0.5
    table = cgperf("stat", "--topdown", "-M", "cpi", "-G", "db", "true").stderr
    assert [line.split() for line in table.splitlines()[3:9]] == [
        ["300,000,000", "branches", "(50.00%)"],
        ["1,500,000,000", "instructions", "#", "0.50", "insn", "per", "cycle"],
        ["3,000,000,000", "cycles"],
        [],
        ["20.0", "%", "tma_branching", "(50.00%)"],
        ["2.00", "cpi"],
    ]


def test_json_has_states_and_thresholds(cgperf, fake):
    fake.shares["branches"] = 0
    output = cgperf("stat", "-j", "-M", "topdown,cpi, exotic", "-G", "db,web", "true").stdout
    db, web = (cgroup["metrics"] for cgroup in json.loads(output)["cgroups"])
    assert db == {
        "tma_branching": {"state": "not-counted", "value": None, "unit": "%"},
        "cpi": {"state": "counted", "value": 2, "unit": "", "running": 1, "over_threshold": True},
        "exotic": {"state": "not-supported", "value": None, "unit": ""},
    }
    assert (web["cpi"]["value"], web["cpi"]["over_threshold"]) == (pytest.approx(2 / 3), False)


def test_csv_keeps_its_columns(cgperf):
    arguments = ["stat", "-x,", "--topdown", "-G", "backup.service"]
    *counts, last = cgperf(*arguments, "true").stderr.splitlines()
    assert last == ",,,/system.slice/backup.service,,100.00,20.0,%  tma_branching"
    assert [line.count(",") for line in counts] == [last.count(",")] * 2
    assert cgperf(*arguments, "--metric-only", "true").stderr == last + "\n"


@pytest.mark.parametrize("verb", ["stat -G / --recursive --timeout 1", "top -d .01"])
def test_table_of_cgroups_has_no_columns_for_their_events(cgperf, verb):
    result = cgperf(*verb.split(), "--topdown")
    assert re.search(r"branching ?%(?s:.*) 20\.0 ", result.stdout + result.stderr)
    assert "branches" not in result.stdout + result.stderr


def test_metric_without_a_value_says_why(cgperf):
    table = cgperf("stat", "-M", "busy,exotic", "-G", "db", "true").stderr
    assert re.search("<not supported> busy\n +<not supported> exotic\n", table)
    assert "Only for the whole machine, with -a: busy (it needs both threads)" in table
    assert "Not supported: exotic (this CPU lacks exotic.event)" in table
    assert "\n,,,,100.00,4952000000.0,busy\n" in cgperf("stat", "-ax,", "-M", "busy", "true").stderr
    assert "unknown metric nope" in cgperf.error("stat", "-a", "-M", "nope", "true")


def test_user_gets_metrics_of_the_configured_events(cgperf, fake):
    def refuse(_):
        raise VarlinkError("PermissionDenied", message="only root may add events")

    fake.handlers["AddEvents"] = refuse
    assert "2.00 cpi" in cgperf("stat", "-M", "cpi", "-G", "db", "true").stderr
    assert "only root" in cgperf.error("stat", "--topdown", "-G", "db", "true")


def test_detail_adds_to_the_events(cgperf, fake):
    def events(*arguments):
        reading = json.loads(cgperf("stat", "-ajd", *arguments, "true").stdout)
        return list(reading["cgroups"][0]["counters"])

    assert events() == fake.events + CACHE
    assert events("-e", "cycles") == ["cycles", *CACHE]
