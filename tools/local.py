# SPDX-License-Identifier: MIT
"""What runs on this machine: ./run [CGPERF-ARGS] with a private daemon, and ./run test --host."""

import os
import re
import signal
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

from tools import build, packages
from tools.arch import NATIVE
from tools.host import ROOT, ToolError, call, say

INFORMATION = {"-h", "--help", "-V", "--version"}
TABLE = ["stat", "-G", "/", "--recursive", "--", "sleep", "2"]


class UsageError(ToolError):
    status = 2


def check_words(cgperf: Path, argv: list[str]) -> None:
    """A slip such as `./run build` must not ask for root and start a daemon."""
    if argv[0] == "help" or argv[0] in INFORMATION:
        return
    verbs = re.findall(r"(?m)^  ([a-z]\S*) ", call(cgperf, "--help"))
    before = list(takewhile(lambda word: word not in verbs, argv))
    # cgperf knows which options may stand before a verb. With --help it does nothing else.
    asked = [str(cgperf), *argv[: len(before) + 1], "--help"]
    if before == argv or subprocess.run(asked, capture_output=True, check=False).returncode:
        raise UsageError(
            f"{' '.join(before)} is not a command of ./run (see ./run help), nor a verb of cgperf"
            f" ({', '.join(verbs)})"
        )


def command(cgperfd: Path, cgperf: Path, argv: list[str]) -> list[str]:
    if argv[0] == "help" or INFORMATION & set(takewhile(lambda word: word != "--", argv)):
        return [str(cgperf), *argv]
    if argv[0] == "doctor":
        return [*packages.as_root("check the kernel"), str(cgperf), *argv]
    # Only root can stop the daemon, so the process that does is root's too.
    supervisor = [sys.executable, "-IB", str(ROOT / "tools/supervisor.py")]
    return [*packages.as_root("count events"), *supervisor, str(cgperfd), str(cgperf), *argv]


def built_programs() -> dict[str, Path]:
    return {target.path.name: target.path for target in build.targets(build.release(NATIVE))}


def hardware_test_command(argv: list[str]) -> list[str]:
    script = [sys.executable, "-IB", str(ROOT / "tools/hardware_test.py"), *argv]
    if {"-h", "--help"} & set(argv):
        return script
    directories = [str(built_programs()[name].parent) for name in ("cgperfd", "cgperf", "workload")]
    path = os.pathsep.join([*directories, os.environ["PATH"]])
    return [*packages.as_root("count events"), "env", f"PATH={path}", *script]


def test_hardware(argv: list[str]) -> int:
    line = hardware_test_command(argv)
    os.execvp(line[0], line)


def main(argv: list[str]) -> int:
    programs = built_programs()
    if argv:
        check_words(programs["cgperf"], argv)
    default = ["top"] if sys.stdin.isatty() and sys.stdout.isatty() else ["--table", *TABLE]
    line = command(programs["cgperfd"], programs["cgperf"], argv or default)
    if argv in (["-h"], ["--help"]):
        say("this is cgperf's help; for the other commands, see ./run help")
    # Python ignores this signal, which a program that replaces it would inherit.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(line[0], line)
