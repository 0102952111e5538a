# SPDX-License-Identifier: MIT
"""PMUs that QEMU lacks."""

PMUS = "/sys/bus/event_source/devices"


def with_pmus(guest, pmus):
    """What to put before a command to run it in a mount namespace where sysfs shows these."""
    for name, files in pmus.items():
        for path, text in {"format/event": "config:0-7", **files}.items():
            guest.put(f"/tmp/pmus/{name}/{path}", text + "\n")
    guest.put("/tmp/with-pmus", f'#!/bin/sh\nmount --bind /tmp/pmus {PMUS} && exec "$@"\n', 0o755)
    return "unshare -m /tmp/with-pmus"
