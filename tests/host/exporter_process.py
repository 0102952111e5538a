# SPDX-License-Identifier: MIT
"""Fixtures that run cgperf-exporter on the loopback, against the fake daemon."""

import os
import re
import subprocess

import pytest

from tests import scraping
from tests.harness import wait_until
from tests.host.fake_daemon import FakeDaemon


class Exporter:
    def __init__(self, argv, log_path, env, **popen):
        self.log_path = log_path
        with log_path.open("w") as log:
            self.process = subprocess.Popen(argv, stderr=log, env=os.environ | env, **popen)

    @property
    def log(self):
        return self.log_path.read_text()

    def wait_for_ports(self, count):
        def listening():
            assert self.process.poll() is None, self.log
            self.ports = [int(port) for port in re.findall(r"listening on .*:(\d+)\n", self.log)]
            return len(self.ports) >= count

        wait_until(listening, "the exporter to listen", interval=0.01)
        self.port = self.ports[0]

    def fetch(self, *args, **request):
        return scraping.fetch(self.port, *args, **request)

    def scrape(self, query=""):
        return scraping.scrape(self.port, query)

    def stop(self):
        """A sanitizer's finding, leaks included, shows in the exit status."""
        self.process.terminate()
        try:
            assert self.process.wait(scraping.TIMEOUT) == 0, self.log
        finally:
            self.process.kill()


@pytest.fixture(name="daemon")
def daemon_fixture(tmp_path_factory):
    """Its clock stands still, so that two scrapes can be compared."""
    with FakeDaemon(tmp_path_factory.mktemp("d") / "socket", step=0) as daemon:
        yield daemon


@pytest.fixture(name="start_exporter")
def start_exporter_fixture(request, build_dir, daemon, tmp_path_factory):
    def start(*args, listen=("127.0.0.1:0",), prefix=(), env=(), **popen):
        argv = [*prefix, build_dir / "exporter/cgperf-exporter", *args]
        argv += [f"--web.listen-address={address}" for address in listen]
        log_path = tmp_path_factory.mktemp("exporter") / "log"
        exporter = Exporter(argv, log_path, {"CGPERF_SOCKET": daemon.path, **dict(env)}, **popen)
        request.addfinalizer(exporter.stop)
        exporter.wait_for_ports(max(len(listen), 1))
        return exporter

    return start
