#!/usr/bin/python3
# SPDX-License-Identifier: MIT
"""Prints the totals of each target on the command line, straight from cgperfd's socket."""

import json
import os
import socket
import sys
from typing import Any

SOCKET = os.environ.get("CGPERF_SOCKET") or "/run/cgperf/io.cgperf.Counters"


def call(method: str, **parameters: object) -> Any:
    """One Varlink call. A message is a JSON object and a NUL byte."""
    request = {"method": f"io.cgperf.Counters.{method}", "parameters": parameters}
    received = bytearray()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(SOCKET)
        connection.sendall(json.dumps(request).encode() + b"\0")
        while not received.endswith(b"\0"):
            if not (data := connection.recv(65536)):
                sys.exit("cgperfd closed the connection")
            received += data

    reply = json.loads(received[:-1])
    if "error" in reply:
        sys.exit(reply["parameters"].get("message", reply["error"]))
    return reply["parameters"]


for cgroup in call("Read", targets=sys.argv[1:] or ["/"])["cgroups"]:
    # Whoever made the cgroup chose its name, which may hold control characters.
    print(repr(cgroup["path"]))
    for event, counter in cgroup["counters"].items():
        value = counter["value"] if counter["state"] == "counted" else counter["state"]
        print(f"{value:>20} {event}")
