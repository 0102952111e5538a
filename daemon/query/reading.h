/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/counter/counter.h"
#include "daemon/varlink/call.h"
#include "daemon/query/target.h"

/* The configuration's events and a connection's. */
#define MAX_READING_EVENTS (2 * MAX_EVENTS)

struct event_selection {
	size_t n;
	const char *names[MAX_READING_EVENTS];
	struct counter *counters[MAX_READING_EVENTS];
};

/* What a reading shows. */
struct reading {
	uint64_t time_ns;
	struct view view;
	struct cgroup_list cgroups;
	struct event_selection events, uncore;
	const struct cpuset *cpus; /* NULL for totals only. */
	bool by_path;
	bool with_idle, with_lost;
};

/* Writes the members of the reply. */
int json_put_reading(struct call *call, const struct reading *reading);
