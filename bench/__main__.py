# SPDX-License-Identifier: MIT
"""Runs benchmarks in guests. The exit status is 1 if one misses its target."""

import argparse
import json
from collections.abc import Callable, Iterable
from dataclasses import asdict

from bench import hotplug, scrape, switch
from bench.figure import Figure
from tools.host import say

# The first line of each one's docstring is its title.
BENCHMARKS: dict[str, Callable[[], Iterable[Figure]]] = {
    "hotplug": hotplug.measure,
    "scrape": scrape.measure,
    "switch": switch.measure,
}


def title(name: str) -> str:
    return (BENCHMARKS[name].__doc__ or "").strip().partition("\n")[0]


def number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:,.3f}"


def table(name: str, figures: list[Figure]) -> str:
    width = max(len(figure.description) for figure in figures)
    lines = [f"{name}: {title(name)}"]
    for figure in figures:
        line = f"  {figure.description:{width}} {number(figure.value):>15} {figure.unit}"
        if figure.limit is not None:
            line += (
                f" ({'MISSES' if figure.missed else 'meets'} the target of {number(figure.limit)})"
            )
        lines.append(line)
    return "\n".join(lines)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description=__doc__,
        epilog="benchmarks:\n" + "\n".join(f"  {name:12}{title(name)}" for name in BENCHMARKS),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these benchmarks")
    args = parser.parse_intermixed_args(argv)
    if unknown := [name for name in args.names if name not in BENCHMARKS]:
        parser.error(f"no benchmark is called {unknown[0]}; choose from {', '.join(BENCHMARKS)}")

    results: dict[str, list[Figure]] = {}
    for name in dict.fromkeys(args.names or BENCHMARKS):
        say(f"running the {name} benchmark")
        results[name] = list(BENCHMARKS[name]())
        if not args.json:
            print(table(name, results[name]), flush=True)

    if args.json:
        print(json.dumps({name: {f.name: asdict(f) for f in fs} for name, fs in results.items()}))
    return int(any(figure.missed for figures in results.values() for figure in figures))
