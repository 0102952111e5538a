# SPDX-License-Identifier: MIT
"""What the programs say of themselves in --help."""

import re
import subprocess
from functools import cache

PROGRAMS = {
    "cgperf": "cli/cgperf",
    "cgperfd": "daemon/cgperfd",
    "cgperf-exporter": "exporter/cgperf-exporter",
}
FLAG = r"(?<![\w-])--?[a-zA-Z][\w.-]*"


@cache
def help_text(build_dir, command):
    program, *verb = command.split()
    return subprocess.check_output([build_dir / PROGRAMS[program], *verb, "--help"], text=True)


def verbs_in(text):
    return re.findall(r"(?m)^  ([a-z]+) ", text)


def flags_in(text):
    lists = re.findall(rf"(?m)^ +((?:{FLAG}(?:, )?)+)", text)
    return set(re.findall(FLAG, " ".join(lists)))


def verbs(build_dir):
    return verbs_in(help_text(build_dir, "cgperf"))


def commands(build_dir):
    return [*PROGRAMS, *(f"cgperf {verb}" for verb in verbs(build_dir))]


def flags(build_dir, command):
    return flags_in(help_text(build_dir, command))
