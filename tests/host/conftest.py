# SPDX-License-Identifier: MIT
"""Fixtures for running cgperf against a fake daemon."""

import os
import subprocess
import tempfile

import pytest

from tests.host.fake_daemon import FakeDaemon, populate
from tools.guest import TIMEOUT


class Cgperf:
    def __init__(self, program, socket):
        self.program = os.fspath(program)
        self.environment = {**os.environ, "CGPERF_SOCKET": socket, "LC_ALL": "C.UTF-8"}
        self.processes = []

    def start(self, *arguments, **settings):
        settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **settings}
        self.processes.append(
            subprocess.Popen(
                [self.program, *arguments], env=self.environment, encoding="utf-8", **settings
            )
        )
        return self.processes[-1]

    def __call__(self, *arguments, status=0, **settings):
        process = self.start(*arguments, **settings)
        stdout, stderr = process.communicate(timeout=TIMEOUT)
        assert process.returncode == status, stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def error(self, *arguments, status=1, **settings):
        """The one line that a failure prints."""
        result = self(*arguments, status=status, **settings)
        assert not result.stdout
        [line] = result.stderr.splitlines()
        assert line.startswith("cgperf: ")
        return line


@pytest.fixture
def fake():
    """The small server of populate(), on which a second passes before each reading."""
    # pytest's own directories can be too long for a socket.
    with tempfile.TemporaryDirectory() as directory, FakeDaemon(f"{directory}/socket") as daemon:
        populate(daemon)
        yield daemon


@pytest.fixture
def cgperf(build_dir, fake):
    runner = Cgperf(build_dir / "cli/cgperf", fake.path)
    yield runner
    for process in runner.processes:
        with process:
            process.kill()
