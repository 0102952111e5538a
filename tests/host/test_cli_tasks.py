# SPDX-License-Identifier: MIT
"""How stat and top show processes and threads. Real ones are in tests/guest/test_stat_tasks.py."""

import json
import os
import re
import subprocess

import pytest

from tests.harness import wait_until
from tests.host.fake_daemon import VarlinkError, load

BACKUP = "/system.slice/backup.service"


@pytest.fixture(autouse=True)
def tasks(fake):
    fake.add_task(70, "tar", load(0.02), tid=70, cgroup=BACKUP, exited=True)
    fake.add_task(71, "x,\x1bz", load(0.07), tid=75, cgroup=BACKUP)
    fake.add_task(72, "asleep", {}, tid=72)
    fake.add_task(0, "(other)", load(0.01), id=0, other=True)


def request(fake):
    return {key: value for key, value in fake.parameters_of("CountTasks")[-1].items() if value}


def test_processes_are_added_up(cgperf, fake):
    table = cgperf("stat", "-p", "70,71 70", "-e", "page-faults", "true").stderr
    assert re.search(r"for process id '70,71':\n\n +90 page-faults\n\n", table)
    assert request(fake) == {"pids": [70, 71], "inherit": True}
    assert fake.parameters_of("Read")[-1]["cgroups"] is False

    output = cgperf("stat", "-x,", "-it", "75", "-e", "page-faults", "true").stderr
    assert output == "90,,page-faults,100000000,100.00,,\n"
    assert request(fake) == {"tids": [75]}


def test_rows_are_busiest_first(cgperf, fake):
    arguments = ["stat", "-G", "backup.service", "--per-thread", "-e", "page-faults"]
    table = cgperf(*arguments, "true").stderr
    assert request(fake) == {"targets": [BACKUP], "per": "thread", "inherit": True}
    assert (
        f"""
page-faults  pid  tid  name          cgroup
         63   71   75  x,\\x1bz       {BACKUP}
         18   70   70  tar (exited)  {BACKUP}
          9            (other)
(1 task that did not run is left out)
"""
        in table
    )
    assert "beyond the limit of 4,096 rows" in table

    rows = [line.split(",,")[0] for line in cgperf(*arguments, "-x,", "true").stderr.splitlines()]
    assert rows == ["tar-70,18", '"x,\\x1bz-75",63', "asleep-72,0", "(other),9"]


def test_json_has_the_tasks_and_their_sum(cgperf):
    reading = json.loads(cgperf("stat", "-jp", "70", "-e", "page-faults", "true").stdout)
    assert reading["cgroups"] == []
    assert reading["task_total"]["counters"]["page-faults"]["value"] == 90
    assert [task["counters"]["page-faults"]["value"] for task in reading["tasks"]] == [18, 63, 0, 9]
    assert reading["tasks"][0].keys() == {"id", "pid", "comm", "cgroup", "exited", "counters"}


def test_counting_ends_with_the_process(cgperf, fake):
    """Even while its parent has not reaped it."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as cat:
        stat = cgperf.start("stat", "-p", str(cat.pid))
        wait_until(lambda: fake.parameters_of("Read"), "the first reading")
        assert stat.poll() is None
        cat.stdin.close()
        assert "page-faults" in stat.communicate(timeout=60)[1]
        assert os.path.exists(f"/proc/{cat.pid}")


def test_command_needs_no_cgroup(cgperf, fake):
    result = cgperf("stat", "-e", "page-faults", "sh", "-c", "echo $$")
    assert request(fake) == {"pids": [int(result.stdout)], "from_exec": True, "inherit": True}
    assert re.search(r"for 'sh -c echo \$\$':\n\n +90 page-faults\n", result.stderr)

    def refuse(_):
        raise VarlinkError("CannotCountTasks", message="locked down")

    fake.handlers["CountTasks"] = refuse
    assert "cannot make a cgroup for the command" in cgperf.error("stat", "true")
    assert "locked down" in cgperf.error("stat", "--per-thread", "true")


def test_top_puts_tasks_under_their_cgroups(cgperf, fake):
    table = cgperf("top", "-d.01", "-e", "page-faults", "--processes", "system.slice").stdout
    assert request(fake)["targets"] == ["/system.slice"]
    assert re.search(
        r"backup.service .*\n│ ├─x,\\x1bz-71 +7\.0 +63\n│ └─tar-70 \(exited\) +2", table
    )


def test_compare(cgperf, fake, tmp_path):
    """B faults 3% more. The noise is the same for both runs of a pair."""
    log = tmp_path / "log"
    log.touch()

    def before_reading(_):
        runs = log.read_text().split()
        noise = (len(runs) - 1) // 2 * 7 % 10
        faults = 1000 + noise + 30 * (runs[-1:] == ["B"])
        fake.tasks[0].rates = {"cpu-clock": 10**6, "page-faults": faults, "cycles": 500 + noise}

    del fake.tasks[1:]
    fake.handlers["Read"] = before_reading
    commands = [word for side in "AB" for word in ("--", "sh", "-c", f"echo {side} >>{log}")]
    table = cgperf("compare", "-r", "4", "-e", "page-faults,cycles", *commands).stdout
    assert "".join(log.read_text().split()) == "AB" + "BAAB" * 2
    assert re.search(r"\npage-faults +1,005 +1,035 +\+2\.99% ", table)
    assert re.search(r"\ncycles +505 +505 +no difference ", table)

    result = json.loads(cgperf("compare", "-j", "-e", "page-faults", *commands).stdout)
    assert (result["runs"], result["events"]["page-faults"]["difference"]) == (10, 30)
    assert "command B (false) ended with status 1" in cgperf.error(
        "compare", "--", "true", "--", "false"
    )
