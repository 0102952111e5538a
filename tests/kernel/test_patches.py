# SPDX-License-Identifier: MIT
"""The patches as files, and how they are applied."""

import difflib
import re
import subprocess

import pytest

from tests.harness import KERNELS
from tools import kernel_build, kernel_patches, packages
from tools.host import ROOT, ToolError
from tools.kernels import SERIES

ORIGINAL = "".join(f"line {i}\n" for i in range(20))
FIRST = ORIGINAL.replace("line 9\n", "line 9\nfirst fix\n")
BOTH = FIRST.replace("line 10\n", "second fix\n")


@pytest.fixture
def apply(tmp_path):
    """Applies two patches, whose lines overlap, to a source that has the given text."""
    packages.require("patch")

    def run(text, notes=""):
        patches = [tmp_path / "1.patch", tmp_path / "2.patch"]
        for path, old, new in zip(patches, (ORIGINAL, FIRST), (FIRST, BOTH), strict=True):
            diff = difflib.unified_diff(
                old.splitlines(True), new.splitlines(True), "a/f.c", "b/f.c"
            )
            path.write_text("Subject: fix\n---\n" + notes * (new is BOTH) + "".join(diff))
        (tmp_path / "f.c").write_text(text)

        patched = kernel_patches.apply(patches, tmp_path)
        assert (tmp_path / "f.c").read_text() == text
        return patched.files["f.c"].decode(), [path.stem for path in patched.left_out]

    return run


@pytest.mark.parametrize(
    ("source", "left_out"), [(ORIGINAL, []), (FIRST, ["1"]), (BOTH, ["1", "2"])], ids=range(3)
)
def test_patch_that_the_source_contains_is_left_out(apply, source, left_out):
    assert apply("moved down\n" + source) == ("moved down\n" + BOTH, left_out)


def test_fix_in_other_words_is_recognised_by_the_notes(apply):
    notes = "Needless if f.c has: their fix\n"
    assert apply(ORIGINAL + "their fix\n", notes) == (FIRST + "their fix\n", ["2"])
    assert apply(ORIGINAL, notes) == (BOTH, [])


def test_patch_that_does_not_fit_is_an_error(apply):
    with pytest.raises(ToolError, match=r"1\.patch does not apply"):
        apply(ORIGINAL.replace("line 9", "rewritten"))


def test_variants_leave_no_trace_in_the_source_or_in_each_other(tmp_path):
    source, tree = tmp_path / "source", tmp_path / "tree"
    for directory in (source, tree):
        directory.mkdir()
    for name in "ab":
        (source / name).write_text("pristine")
        (tree / name).hardlink_to(source / name)

    kernel_build.set_files(tree, source, {"a": b"one", "b": b"one"})
    untouched = (tree / "a").stat()
    kernel_build.set_files(tree, source, {"a": b"one"})

    assert [(tree / name).read_text() for name in "ab"] == ["one", "pristine"]
    assert [(source / name).read_text() for name in "ab"] == ["pristine", "pristine"]
    assert (tree / "a").stat().st_ino == untouched.st_ino, "make would build it again"


def test_unknown_variant_is_refused_with_the_choices():
    with pytest.raises(ToolError, match="fixed, unpatched, with-"):
        kernel_build.parse_variant("6.1", "fxied")


def test_every_patch_has_a_reproducer_and_the_other_way_round():
    table = (ROOT / "kernel/reproducers/faults.c").read_text()
    patched = {name for series in KERNELS for name in kernel_build.fixes(series)}
    patched |= {path.stem for path in kernel_build.FAULTS.glob("*.patch")}
    assert set(re.findall(r'\.name = "(.*)"', table)) == patched


@pytest.mark.parametrize(
    "series", [pytest.param(s, marks=[pytest.mark.slow] * (s != "6.12")) for s in KERNELS]
)
def test_patches_pass_checkpatch(series):
    packages.require("perl")
    source = kernel_build.source(series, SERIES[series])
    # Debian's source has no history in which to look commits up.
    options = ["--strict", "--no-signoff", "--ignore=UNKNOWN_COMMIT_ID"]
    patches = kernel_build.fixes(series).values()
    result = subprocess.run(
        ["perl", "scripts/checkpatch.pl", *options, *patches],
        cwd=source,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.stdout.count("total: 0 errors, 0 warnings, 0 checks") == len(patches), (
        result.stdout
    )
