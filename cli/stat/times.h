/* SPDX-License-Identifier: MIT */
#pragma once

/* The values of duration_time, user_time and system_time. */

#include "cli/cgroupfs.h"
#include "cli/counts.h"

/* What cpu.stat said of each cgroup at the last reading. A zeroed struct has nothing. */
struct times {
	struct times_entry *entries;
	uint64_t newest_id;
};

void times_clear(struct times *t);

/* Notes where the cgroups of a reading of totals stand. */
int times_note(struct times *t, const struct cgperf_reading *totals);

/*
 * Fills in the tool events of the counts, from two such notes. If `command` is not NULL, it has
 * the times of the only cgroup.
 */
void times_fill(struct counts *c, const struct times *before, const struct times *after,
		const struct cpu_times *command);
