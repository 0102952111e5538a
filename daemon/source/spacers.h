/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The kernel passes the PMU to the next group at each tick, and the scheduler passes the CPU on at
 * the same ticks. With four groups and two busy tasks, a group then meets the same task in every
 * round, and never the other. A spacer is an event that takes a turn but no counter. It makes the
 * round longer, so that the two rhythms drift past each other.
 */

#include "daemon/counter/perf.h"

/* Of any four lengths in a row, one is divisible by neither 2 nor 3. */
#define MAX_SPACERS 3

/* One CPU's. A zeroed struct has none. */
struct spacers {
	int fds[MAX_SPACERS];
	size_t n;
};

/* Adds one, or after the last starts again with none. `hardware` is any event of that CPU's PMU. */
int spacers_change(struct spacers *s, const struct perf_event_attr *hardware, unsigned cpu);

void spacers_clear(struct spacers *s);
