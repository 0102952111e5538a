/* SPDX-License-Identifier: MIT */
#pragma once

/* A connection's tasks, as part of a reading. */

#include "daemon/cgroup/tree.h"
#include "daemon/counter/subscription.h"
#include "daemon/task/set.h"
#include "model/reading.h"

/* Owns what `tasks` points to. A zeroed struct is empty. */
struct task_listing {
	struct reading_tasks tasks;
	struct cgperf_task *items;
	struct cgperf_counter *matrix;
	char *names;
};

void task_listing_clear(struct task_listing *l);

/* About how much memory the listing and its rendering take. */
size_t task_listing_size(const struct task_set *set, size_t n_events);

/* `convert` makes the counter of each event from its tally. */
int task_listing_fill(struct task_listing *l, const struct task_set *set, const struct tree *tree,
		      const struct named_counter *const *events, size_t n_events,
		      struct cgperf_counter (*convert)(const struct counter *, struct tally));
