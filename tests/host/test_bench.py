# SPDX-License-Identifier: MIT
"""The command line of ./run bench, on benchmarks that need no guest."""

import json

import pytest

from bench import __main__ as bench
from bench.figure import Figure
from tools.host import ToolError


@pytest.fixture(autouse=True)
def benchmarks(monkeypatch):
    def within():
        """Meets its target."""
        yield Figure("size", "the size", 1234, "bytes", limit=1234)

    def beyond():
        """Misses its target."""
        yield Figure("ratio", "the ratio", 0.31, "times", limit=0.3)

    monkeypatch.setattr(bench, "BENCHMARKS", {"within": within, "beyond": beyond})
    monkeypatch.setattr(bench, "KERNELS", {"one": bench.KERNELS["one"]})


def test_missed_target_fails_the_run(capsys):
    assert bench.main([]) == 1
    output = capsys.readouterr().out
    assert "1,234 bytes (meets the target of 1,234)" in output
    assert "0.310 times (MISSES the target of 0.300)" in output


def test_json_of_one_benchmark(capsys):
    assert bench.main(["within", "--json"]) == 0
    results = json.loads(capsys.readouterr().out)
    assert list(results) == ["within"]
    assert results["within"]["size"]["value"] == 1234


def test_unknown_benchmark(capsys):
    with pytest.raises(SystemExit, match="2"):
        bench.main(["nope"])
    assert "choose from within, beyond" in capsys.readouterr().err


def test_figure_that_was_not_measured_meets_no_target(monkeypatch, capsys):
    def absent():
        yield Figure("ratio", "the ratio", None, "times", limit=0.3, reason="perf did not load")

    monkeypatch.setitem(bench.BENCHMARKS, "absent", absent)
    assert bench.main(["absent"]) == 1
    assert "not measured: perf did not load (MISSES" in capsys.readouterr().out


def test_each_kernel_is_a_run_of_its_own(monkeypatch, capsys):
    def on_kernels(run):
        yield Figure("asked", "what was asked", float(run.kernel) + 100 * run.quick, "")

    monkeypatch.setitem(bench.BENCHMARKS, "one", on_kernels)

    def asked(*argv):
        assert bench.main(["one", "--json", *argv]) == 0
        return {key: f["asked"]["value"] for key, f in json.loads(capsys.readouterr().out).items()}

    assert asked() == {"one": 6.1, "one@7.3": 7.3}
    assert asked("--kernel", "7.3", "--quick") == {"one@7.3": 107.3}
    with pytest.raises(SystemExit, match="2"):
        bench.main(["beyond", "--kernel", "7.3"])


def test_benchmark_that_breaks_fails_the_run_and_stops_no_other(monkeypatch, capsys):
    def broken():
        raise ToolError("the guest died")

    monkeypatch.setitem(bench.BENCHMARKS, "broken", broken)
    assert bench.main(["broken", "within"]) == 1
    output = capsys.readouterr().out
    assert "not measured: the guest died" in output
    assert "1,234 bytes" in output


def test_host_refuses_what_needs_a_guest(capsys):
    with pytest.raises(SystemExit, match="2"):
        bench.main(["--host", "within"])
    assert "within runs only in guests; choose from switch" in capsys.readouterr().err
