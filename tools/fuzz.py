# SPDX-License-Identifier: MIT
"""./run fuzz: runs the libFuzzer targets of tests/fuzz side by side, under ASan and UBSan."""

import argparse
import os
import re
import subprocess
from contextlib import ExitStack
from pathlib import Path

from tools import build
from tools.host import BUILD, ROOT
from tools.tally import Tally, report

SOURCES = ROOT / "tests/fuzz"
TARGETS = sorted(path.stem.removeprefix("fuzz-") for path in SOURCES.glob("fuzz-*.c"))


def command(build_dir: Path, name: str, output: Path, *options: str) -> list[str]:
    """New inputs go to output/corpus, and one that fails to output itself."""
    (output / "corpus").mkdir(parents=True, exist_ok=True)
    return [
        str(build_dir / f"tests/fuzz/fuzz-{name}"),
        *(f"-dict={SOURCES}/dictionaries/{name}", f"-artifact_prefix={output}/"),
        *("-max_len=4096", "-len_control=20", "-malloc_limit_mb=64", "-timeout=120", *options),
        *(str(output / "corpus"), str(SOURCES / "seeds" / name)),
    ]


def finish(name: str, process: subprocess.Popen[bytes], log: Path) -> Tally:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    text = log.read_text(errors="replace")
    done = re.search(r"(?m)^#(\d+)\s+DONE\s+cov: (\d+)", text)
    if process.returncode != 0 or not done:
        return report(name, f"{text[-4000:]}\nstatus {process.returncode}; the whole log is {log}")
    seconds = usage.ru_utime + usage.ru_stime
    return report(f"{name}: {int(done[1]):,} runs, {done[2]} edges, {seconds:.0f} s of CPU", "")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="./run fuzz", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=600, help="default: %(default)s")
    options = parser.parse_intermixed_args(argv)
    if unknown := set(options.names) - set(TARGETS):
        parser.error(f"there is no target {min(unknown)}; choose from {', '.join(TARGETS)}")
    if options.seconds < 1:
        parser.error("--seconds must be at least 1")

    build_dir, running = build.sanitized(), []
    with ExitStack() as stack:
        for name in dict.fromkeys(options.names or TARGETS):
            log = BUILD / "fuzz" / name / "log"
            argv = command(build_dir, name, log.parent, f"-max_total_time={options.seconds}")
            with log.open("w") as file:
                process = stack.enter_context(subprocess.Popen(argv, stderr=file))
            stack.callback(process.terminate)
            running.append((name, process, log))
        tally = sum((finish(*run) for run in running), Tally())
    print(tally)
    return 1 if tally.failed else 0
