/* SPDX-License-Identifier: MIT */
#pragma once

/* The reply to Read and Watch. */

#include "daemon/counter/subscription.h"
#include "daemon/query/target.h"
#include "daemon/task/set.h"
#include "daemon/varlink/call.h"
#include "model/reading.h"

/* The configuration's events and a connection's. */
#define MAX_READING_EVENTS (2 * MAX_EVENTS)

struct event_selection {
	size_t n;
	struct reading_event events[MAX_READING_EVENTS];
	const struct named_counter *items[MAX_READING_EVENTS];
};

/* What a client has asked for, and may see. */
struct reading_spec {
	uint64_t time_ns;
	struct view view;
	struct cgroup_list cgroups;
	struct event_selection events, uncore;
	const struct cpuset *cpus;    /* NULL for totals only. */
	const struct counter *wait;   /* cpu-wait, if its details are wanted; or NULL. */
	const struct task_set *tasks; /* Or NULL. */
	bool by_path;
	bool with_idle, with_lost;
	bool only_workloads; /* Of those cgroups. */
	bool as_block;       /* Rather than as JSON. */
};

/* Writes the reply's parameters. With a block it also ends the reply, as the block follows that. */
int call_reply_reading(struct call *call, const struct reading_spec *spec);
