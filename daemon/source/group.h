/* SPDX-License-Identifier: MIT */
#pragma once

/* The perf events that are open on one CPU. */

#include "daemon/counter/counter.h"
#include "daemon/source/hooks.h"

/* The number of the group that holds the CPU's clock. The others are as in struct counter. */
#define GROUP_CLOCK 0

/* Perf events that are open on one CPU and go on its PMU together. */
struct group {
	struct group *next;
	unsigned number;
	bool planned;

	uint64_t missed_ns;
	bool missed_lately;

	size_t n_members;
	struct {
		int fd;
		unsigned cell; /* In the CPU's share of the perf event array. */
	} members[];
};

/* All that are open on one CPU. */
struct cpu_groups {
	struct hooks *hooks;
	unsigned cpu;
	struct group *list;
	bool cell_taken[PERF_CELLS];
};

/* Finds the group of that number, or else opens and starts it for BPF to read. Marks it planned. */
int cpu_groups_use(struct cpu_groups *groups, unsigned number,
		   const struct perf_event_attr *const *attrs, size_t n, struct group **ret);

/* Takes on the events that an earlier daemon left in the array, as one group to be closed. */
int cpu_groups_inherit(struct cpu_groups *groups, const struct plan *active);

void cpu_groups_unplan(struct cpu_groups *groups);
void cpu_groups_close_unplanned(struct cpu_groups *groups);

/* Lets go of them all without stopping them. They last as long as the perf event array. */
void cpu_groups_abandon(struct cpu_groups *groups);

/* Whether it has been off the PMU at any time since the flush before the last call. */
bool group_was_multiplexed(struct group *group);
