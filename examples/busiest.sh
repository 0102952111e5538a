#!/bin/sh
# SPDX-License-Identifier: MIT
# Prints the ten containers and systemd units with the most of an event in one second. Needs jq.
#
#     busiest.sh cache-misses
set -eu

event=${1:-cpu-clock}
reading=$(cgperf stat --json -e "$event" -G / --recursive --timeout 1000)

# A count that is missing is null, never 0. tojson quotes the name, which anyone may have chosen.
printf '%s\n' "$reading" | jq -r '
	[.cgroups[] | select(.container or .unit)
		| {name: (.container.name // .unit // .path), counter: .counters[]}]
	| sort_by(.counter.value) | reverse | .[:10][]
	| "\(.counter.value // .counter.state)\t\(.name | tojson)"'
