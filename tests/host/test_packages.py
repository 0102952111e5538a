# SPDX-License-Identifier: MIT
"""The Debian packages as files. tests/guest/test_systemd.py installs them."""

import re
import shutil

import pytest

from tools import debs, packages
from tools.host import ROOT, call

pytestmark = pytest.mark.slow


def test_lintian_finds_nothing(tmp_path):
    packages.require("lintian")
    binaries = debs.build()
    for path in debs.sources():
        (tmp_path / "cgperf" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / path, tmp_path / "cgperf" / path)
    call("dpkg-source", "--build", "cgperf", cwd=tmp_path)

    report = call("lintian", "--display-info", *binaries, *tmp_path.glob("*.dsc"))
    assert not re.findall(r"(?m)^[EW]: .*|.* hardening-no-(?!fortify).*", report)


def test_unchanged_tree_is_not_built_again():
    def times():
        return {deb.name.partition("_")[0]: deb.stat().st_mtime_ns for deb in debs.build()}

    first = times()
    assert set(first) == {
        "cgperf",
        "cgperf-exporter",
        "cgperf-pmu-events",
        "libcgperf0",
        "libcgperf-dev",
    }
    assert times() == first
