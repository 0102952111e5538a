# SPDX-License-Identifier: MIT
"""./run [CGPERF-ARGS]: cgperf on this machine, against a daemon of its own."""

import os
import signal
import sys
from itertools import takewhile
from pathlib import Path

from tools import build, packages
from tools.arch import NATIVE
from tools.host import ROOT, say

INFORMATION = {"-h", "--help", "-V", "--version"}
TABLE = ["stat", "-G", "/", "--recursive", "--", "sleep", "2"]


def command(cgperfd: Path, cgperf: Path, argv: list[str]) -> list[str]:
    if argv[0] == "help" or INFORMATION & set(takewhile(lambda word: word != "--", argv)):
        return [str(cgperf), *argv]
    if argv[0] == "doctor":
        return [*packages.as_root("check the kernel"), str(cgperf), *argv]
    # Only root can stop the daemon, so the process that does is root's too.
    supervisor = [sys.executable, "-IB", str(ROOT / "tools/supervisor.py")]
    return [*packages.as_root("count events"), *supervisor, str(cgperfd), str(cgperf), *argv]


def main(argv: list[str]) -> int:
    programs = {target.path.name: target.path for target in build.targets(build.release(NATIVE))}
    default = ["top"] if sys.stdin.isatty() and sys.stdout.isatty() else ["--table", *TABLE]
    line = command(programs["cgperfd"], programs["cgperf"], argv or default)
    if argv in (["-h"], ["--help"]):
        say("this is cgperf's help; for the other commands, see ./run help")
    # Python ignores this signal, which a program that replaces it would inherit.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(line[0], line)
