# SPDX-License-Identifier: MIT
"""cgperf read, list and status, and what all verbs share."""

import json
import os
import re

import pytest

from tests.host.fake_daemon import SECOND, load

VERBS = ["read", "stat", "top", "list", "status"]


def row(table, ending):
    """The cells of the line that ends so."""
    [line] = [line for line in table.splitlines() if line.endswith(" " + ending)]
    return re.split(r"  +", line.strip())


@pytest.mark.parametrize("verb", VERBS)
def test_help_needs_no_daemon(cgperf, fake, verb):
    assert f"\n  {verb} " in cgperf("--help").stdout
    text = cgperf(verb, "--help").stdout
    assert text.startswith(f"Usage: cgperf {verb}")
    assert max(map(len, text.splitlines())) <= 80
    assert cgperf("help", verb).stdout == text
    assert re.fullmatch(r"cgperf \d+\.\d+\.\d+\n", cgperf(verb, "--version").stdout)
    assert not fake.calls


@pytest.mark.parametrize("verb", VERBS)
def test_absent_daemon(cgperf, fake, verb):
    fake.stop()
    assert f"cgperfd is not running at {fake.path}; start it" in cgperf.error(verb)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "a verb is needed"),
        (["reed"], "unknown verb 'reed'"),
        (["read", "--nope"], "option --nope"),
        (["read", "-Z"], "option -Z"),
        (["read", "--json=1"], "--json takes no value"),
        (["read", "--socket"], "--socket needs a value"),
        (["read", ""], "TARGET is empty"),
        (["status", "now"], "unexpected argument"),
        (["list", "a", "b"], "only one PATTERN"),
        (["top", "-d", "nan"], "-d needs a number"),
        (["top", "-n", "-1"], "-n needs a whole number"),
        (["top", "--sort", "size"], "no column 'size'"),
    ],
)
def test_wrong_usage(cgperf, arguments, complaint):
    assert complaint in cgperf.error(*arguments, status=2)


def test_socket_option_outranks_the_environment(cgperf, fake):
    cgperf.environment["CGPERF_SOCKET"] = fake.path + ".absent"
    cgperf("--socket", fake.path, "status")
    cgperf("read", "/", f"--socket={fake.path}")
    assert "too long" in cgperf.error("status", "--socket", fake.path + "x" * 108)


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [(b'{"parameters": {"time', "closed the connection"), (b"hello\0", "is not Varlink")],
)
def test_broken_answer(cgperf, fake, reply, complaint):
    fake.handlers["Read"] = lambda _: reply
    assert complaint in cgperf.error("read")


@pytest.mark.parametrize(
    "arguments",
    ["read", "read --json", "status", "list --json", "--help", "top -d .01", "stat -aj true"],
)
def test_write_error_is_a_failure(cgperf, arguments):
    with open("/dev/full", "w") as full:
        assert "No space left" in cgperf.error(*arguments.split(), stdout=full)


def test_closed_output_is_not_mistaken_for_the_socket(cgperf):
    assert "cannot write" in cgperf.error("read", preexec_fn=lambda: os.close(1))


def test_read_json(cgperf, fake):
    fake.shares["instructions"] = 0.5
    output = cgperf("read", "web", "/", "--json").stdout
    assert output.count("\n") == 1
    reading = json.loads(output)
    web, root = reading["cgroups"]
    assert (web["container"]["name"], root["path"]) == ("web", "/")
    assert web["counters"]["instructions"] == {
        "state": "counted",
        "value": 2_250_000_000,
        "raw": 1_125_000_000,
        "enabled_ns": 500_000_000,
        "running_ns": 250_000_000,
    }
    assert list(reading) == ["time_ns", "cgroups", "idle", "lost"]


def test_read_of_a_big_machine(cgperf, fake):
    for i in range(1000):
        fake.add_cgroup(f"/many/{i:04}", counts={"cycles": 2**53 + i})
    cgroups = json.loads(cgperf("read", "-r", "many", "--json").stdout)["cgroups"]
    assert [c["counters"]["cycles"]["value"] - 2**53 for c in cgroups[1:]] == list(range(1000))


def test_read_table(cgperf, fake):
    fake.shares["cache-misses"] = 0.25
    fake.add_cgroup("/gone", counts=load(125))
    fake.remove_cgroup("/gone")
    table = cgperf("read").stdout
    assert row(table, "cgroup") == [
        *("cpu-clock", "context-switches", "page-faults", "cycles", "instructions", "IPC"),
        *("cache-misses", "MPKI", "counted", "name", "cgroup"),
    ]
    db = f"/machine.slice/libpod-{'9c41' * 16}.scope"
    assert row(table, db) == [
        *("1.00 s", "4,000", "900", "3,000,000,000", "1,500,000,000", "0.50"),
        *("30,000,000", "20.00", "25.00%", "db", db),
    ]
    assert row(table, "/gone (removed)")[0] == "2m 05s"
    assert row(table, "(idle)")[0] == "350 ms"
    assert "lost" not in table

    fake.lost.counts = {"cpu-clock": 5000}
    assert row(cgperf("read").stdout, "(lost)")[0] == "5.00 us"


@pytest.mark.parametrize("arguments", [["read"], ["read", "db", "web"]])
def test_missing_counts_are_explained_once(cgperf, fake, arguments):
    fake.shares["cycles"] = 0
    fake.unsupported = {"instructions": "no such counter", "cache-misses": "no such counter"}
    table = cgperf(*arguments).stdout
    assert table.count("<not counted>") > 2
    assert table.count("nmi_watchdog") == 1
    assert table.count("Not supported: instructions, cache-misses (no such counter)") == 1
    assert "IPC" not in table
    assert "per cycle" not in table


def test_no_pmu_is_mentioned_unless_software_events_were_chosen(cgperf, fake):
    fake.status["pmu"] = False
    assert "has no PMU" in cgperf("read").stdout
    assert "only software events" in cgperf("status").stdout
    assert "PMU" not in cgperf("stat", "-a", "-e", "page-faults", "true").stderr


def test_uncore_is_per_socket(cgperf, fake):
    for socket, rate in enumerate([4, 8]):
        names = {"event": "imc/reads/", "pmu": "imc_0", "unit": "MiB"}
        fake.uncore.append({**names, "socket": socket, "scale": 0.25, "rate": rate})
    assert re.search(r" 202\.00 MiB imc/reads/  socket 1  imc_0\n", cgperf("read").stdout)
    assert "\n3.00,MiB,imc/reads/," in cgperf("stat", "-a", "-x,", "true").stderr


@pytest.mark.parametrize(
    "arguments", ["read", "read /odd -r", "read 数据库", "top -d .01", "stat -G /odd/.* -x, true"]
)
def test_names_cannot_drive_the_terminal(cgperf, fake, arguments):
    container = {"runtime": "docker", "id": "1", "name": "数据库"}
    fake.add_cgroup("/odd/\x1b[2J\n\u202e", rates={"cpu-clock": SECOND}, container=container)
    fake.add_cgroup("/odd/\x1b]0;\a", rates={"cpu-clock": SECOND})
    result = cgperf(*arguments.split())
    assert "\\x1b" in result.stdout + result.stderr
    assert not set("\x1b\a\u202e") & set(result.stdout + result.stderr)


def test_target_that_is_not_utf8_has_two_spellings(cgperf, fake):
    fake.add_cgroup("/caf%E9")
    assert "'/caf%E9'" in cgperf("read", b"caf\xe9").stdout
    assert "'/caf%E9'" in cgperf("read", "caf%E9").stdout


def test_unknown_and_ambiguous_targets(cgperf, fake):
    fake.add_cgroup("/other", container={"runtime": "docker", "id": "1", "name": "web"})
    assert cgperf.error("read", "nope") == "cgperf: no cgroup, container or unit is called nope"
    assert "or /other" in cgperf.error("read", "web")
    assert "or /other" in cgperf.error("stat", "-G", "nope|/,web")


def test_list(cgperf, fake):
    fake.unsupported["branches"] = "no"
    table = cgperf("list").stdout
    assert row(table, "(also cs)") == ["context-switches", "software", "counting", "(also cs)"]
    assert row(table, "not supported")[0] == "branches"
    events = json.loads(cgperf("list", "*-clock", "--json").stdout)["events"]
    assert [event["name"] for event in events] == ["cpu-clock", "task-clock"]
    assert "no event matches 'zzz'" in cgperf.error("list", "zzz")


def test_status(cgperf, fake):
    fake.status = {"overflows": 1234, "from_a_later_release": [1]}
    assert "Overflows: 1,234 (" in cgperf("status").stdout
    assert json.loads(cgperf("--json", "status").stdout)["from_a_later_release"] == [1]


def test_status_gives_the_causes_of_losses(cgperf, fake):
    assert "Losses" not in cgperf("status").stdout
    fake.status = {"losses": {"uncore": 0}}
    assert "Losses: none\n" in cgperf("status").stdout
    fake.status = {"losses": {"journal-full": 1234, "uncore": 0, "from-a-later-release": 1}}
    assert "Losses: 1,234 journal-full, 1 from-a-later-release\n" in cgperf("status").stdout


@pytest.mark.parametrize(
    "arguments",
    [
        "read",
        "read /short web",
        "stat -G /short,web true",
        "stat -G / --recursive true",
        "stat -G /short,web -I 10 --interval-count 1",
        "top -d .01",
    ],
)
def test_counts_that_may_be_too_low_are_marked(cgperf, fake, arguments):
    def output():
        result = cgperf(*arguments.split())
        return result.stdout + result.stderr

    cgroup = fake.add_cgroup("/short", rates=load(1))
    assert "incomplete" not in output()

    cgroup.losses_per_step = 1
    *marked, note = [line for line in output().splitlines() if "(incomplete)" in line]
    assert marked
    assert all("short" in line for line in marked)
    assert "cgperf status" in note

    # An old loss is in the totals, and in no later interval.
    cgroup.losses_per_step = 0
    assert ("incomplete" in output()) == arguments.startswith("read")


def test_losses_in_csv_and_json(cgperf, fake):
    cgroup = fake.add_cgroup("/short", rates=load(1))
    stat = ["stat", "-G", "/short,web"]
    whole = cgperf(*stat, "-x,", "true").stderr.splitlines()

    cgroup.losses, cgroup.losses_per_step = 40, 2
    *lines, comment = cgperf(*stat, "-x,", "true").stderr.splitlines()
    assert lines == whole
    assert re.fullmatch("# .*too low.*cgperf status.*", comment)

    short, web = json.loads(cgperf(*stat, "--json", "true").stdout)["cgroups"]
    assert short["losses"] == 2
    assert "losses" not in web
    [short] = json.loads(cgperf("read", "short", "--json").stdout)["cgroups"]
    assert short["losses"] == cgroup.losses


@pytest.mark.parametrize(
    ("arguments", "share"),
    [
        ("read", "99.99%"),
        ("read web", "(99.99%)"),
        ("stat -G web true", "(99.99%)"),
        ("stat -G / --recursive true", "99.99%"),
        ("stat -G web -x, true", ",99.99,"),
        ("top -d .01", " 99%"),
    ],
)
def test_the_least_estimate_shows_a_share_below_100(cgperf, fake, arguments, share):
    fake.shares["cycles"] = 1 - 1e-8
    result = cgperf(*arguments.split())
    assert share in result.stdout + result.stderr
