# SPDX-License-Identifier: MIT
"""The shipped dashboard's queries, as Grafana would send them."""

import json
import re

from tools.host import ROOT

DASHBOARD = json.loads((ROOT / "deploy/grafana/cgperf.json").read_text())
PICKERS = [variable for variable in DASHBOARD["templating"]["list"] if variable["type"] == "query"]


def expand(text, choices):
    values = {"__rate_interval": "5m"} | {p["name"]: p["allValue"] for p in PICKERS} | choices
    return re.sub(r"\$([a-z_]+)", lambda match: values[match[1]], text)


def offered(prometheus, picker, **choices):
    """What a picker lists."""
    [query] = [p["query"] for p in PICKERS if p["name"] == picker]
    series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", query).groups()
    return set(prometheus.values(f"count by ({label}) ({expand(series, choices)})", label)) - {None}


def queries(**choices):
    """Pairs of "ROW: PANEL" and a query."""
    row = ""
    for panel in DASHBOARD["panels"]:
        row = panel["title"] if panel["type"] == "row" else row
        for target in panel.get("targets", []):
            yield f"{row}: {panel['title']}", expand(target["expr"], choices)
