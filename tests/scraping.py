# SPDX-License-Identifier: MIT
"""Scrapes an exporter on the loopback, and reads the result as strictly as Prometheus would."""

import contextlib
import http.client
import shlex
import subprocess

from prometheus_client import parser as text_parser
from prometheus_client.openmetrics import parser as openmetrics_parser

OPENMETRICS = "application/openmetrics-text"
TIMEOUT = 120


def fetch(port, path="/metrics", headers=(), method="GET", host="127.0.0.1"):
    """The response, with its body as `data`."""
    with contextlib.closing(http.client.HTTPConnection(host, port, timeout=TIMEOUT)) as connection:
        connection.request(method, path, headers=dict(headers))
        response = connection.getresponse()
        response.data = response.read()
        return response


class Scrape:
    def __init__(self, text):
        parser = openmetrics_parser if text.endswith("# EOF\n") else text_parser
        self.text = text
        self.samples = [s for f in parser.text_string_to_metric_families(text) for s in f.samples]
        series = [(s.name, *sorted(p for p in s.labels.items() if p[1])) for s in self.samples]
        assert len(set(series)) == len(series), "two series have the same labels"

    def select(self, metric="cgperf_events_total", /, **labels):
        """As in PromQL, an empty value matches a label that is absent."""
        return [
            sample
            for sample in self.samples
            if sample.name == metric
            and all(sample.labels.get(name, "") == value for name, value in labels.items())
        ]

    def value(self, metric="cgperf_events_total", /, **labels):
        [sample] = self.select(metric, **labels)
        return sample.value

    def seen(self, label, metric="cgperf_events_total", /, **labels):
        """The values that a label has."""
        return {sample.labels.get(label, "") for sample in self.select(metric, **labels)}


def scrape(port, query="", **request):
    """In OpenMetrics, whose parser is the stricter."""
    response = fetch(port, f"/metrics{query}", {"Accept": OPENMETRICS}, **request)
    assert response.status == 200
    assert response.data.endswith(b"# EOF\n")
    return Scrape(response.data.decode())


def start_exporter(guest, *args):
    """Starts one in a guest, on its default address, and returns the host's port for it."""
    process = guest.spawn(shlex.join(["exec", "cgperf-exporter", "--timeout=3600", *args]))
    guest.wait(lambda: "listening" in process.stderr or process.status is not None, "the exporter")
    assert process.status is None, process.stderr
    return guest.forward(9958)


def check_metrics(promtool, data):
    result = subprocess.run(
        [promtool, "check", "metrics"], input=data, capture_output=True, check=False
    )
    assert (result.returncode, result.stdout + result.stderr) == (0, b"")
