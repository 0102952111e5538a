# SPDX-License-Identifier: MIT
"""What counting costs a real server, whose every request is two switches between cgroups."""

import csv
from collections.abc import Iterator

from bench.contenders import TITLES, Setup, compare
from bench.figure import Figure
from bench.place import Place, exact_guest

NAMES = ("cgperfd", "bperf", "cgroup_events")

# The package's one program is the server when it is called by that name.
SCRIPT = """
set -e
dir=$(mktemp -d)
ln -s "$(command -v redis-check-rdb)" $dir/redis-server
workload -c {server} -p 0 exec $dir/redis-server --port 0 --unixsocket $dir/socket --save '' >&2 &
trap 'kill $!; wait; rm -r $dir' EXIT
until [ -S $dir/socket ]; do kill -0 $!; sleep 0.1; done
workload -c {client} -p 0 exec redis-benchmark -s $dir/socket -c 1 -n {requests} -t get --csv
"""


def measure_on(place: Place) -> Iterator[Figure]:
    setup = Setup()
    script = SCRIPT.format(
        server=setup.leaves[0], client=setup.leaves[1], requests=5 * place.switches
    )

    def throughput() -> dict[str, float]:
        return {"get": float(next(csv.DictReader(place.run(script).splitlines()))["rps"])}

    place.install("redis-tools")
    results = compare(place, setup, NAMES, throughput)

    base = results.values["nothing", "get"]
    yield Figure("nothing", "with nothing counting", round(base), f"requests per 10^9 {place.unit}")
    for name in NAMES:
        change = results.added(name, "get")
        yield Figure(
            name,
            f"throughput lost to {TITLES[name]}",
            None if change is None else -100 * change / base,
            "%",
            reason=results.failures.get(name),
        )


def measure() -> Iterator[Figure]:
    """Redis and one client, in two cgroups on one CPU."""
    with exact_guest() as place:
        yield from measure_on(place)
