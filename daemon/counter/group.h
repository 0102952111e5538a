/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/counter/counter.h"
#include "daemon/counter/hooks.h"

/* A CPU's share of the perf event array. */
struct perf_slots {
	struct hooks *hooks;
	unsigned cpu;
	bool taken[PERF_SLOTS];
};

/* Perf events that are open on one CPU and go on its PMU together. */
struct group {
	unsigned number; /* As in struct counter. 0 is the CPU's clock. */
	bool hardware;
	bool fresh; /* Its first gain is its whole count so far, which belongs to no one owner. */
	bool planned;

	uint64_t missed_ns;
	bool missed_lately;

	struct group *next;

	size_t n_events; /* With the task-clock that a hardware group may have at its end. */
	int *fds;
	uint16_t slots[];
};

/* Opens and starts them, and lets BPF read them. */
int group_open(struct perf_slots *slots, const struct perf_event_attr *const *attrs, size_t n,
	       struct group **ret);
void group_close(struct perf_slots *slots, struct group *group);

/* Whether it has been off the PMU at any time since the flush before the last call. */
bool group_was_multiplexed(struct group *group);
