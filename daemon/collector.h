/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/counter/subscription.h"
#include "daemon/source/cpu.h"
#include "daemon/source/notices.h"
#include "daemon/tracker.h"

/* Keeps the CPUs counting what has been asked for, and brings their counts into the tree. */
struct collector {
	struct counters counters;
	struct subscription configured;
	bool default_events;
	bool has_pmu;

	struct hooks *hooks;
	struct notices notices;
	size_t n_cpus;
	struct cpu **cpus; /* By number. NULL for a CPU that cannot exist. */
	struct cpuset excluded, counting, ever_counted;

	struct tracker *tracker;
	struct state state;
	bool resumed; /* From an earlier daemon's state. */

	bool want_flush, user_moved_task;
	struct budget move_flushes;
	bool saw_multiplexing; /* Since the last tick. */
	uint64_t flushed_ns, eager_until_ns;
	sd_event_source *notice_source, *chore_source, *tick_source;
};

/* These three log why they failed. A failed collector_configure() leaves the old settings. */
int collector_check_privileges(void);
int collector_new(sd_event *loop, struct pmu_registry *pmus, const struct config *config,
		  struct store *store, struct collector **ret);
int collector_configure(struct collector *c, const struct config *config);
void collector_free(struct collector *c);

/*
 * Adds the events to a subscription, and returns when they are counting. All or nothing. Fails as
 * subscription_add() does, also with -E2BIG when more than MAX_EVENTS would be in use.
 */
int collector_subscribe(struct collector *c, struct subscription *s, const struct event_list *list,
			const struct event_spec **ret_clash);

/* Brings the CPUs in line with the counters, and frees those that have no users. */
int collector_sync(struct collector *c);

/* Makes the tree hold every cgroup that exists now. */
void collector_update_tree(struct collector *c);

/* Brings the totals up to now; idle's only if asked. */
int collector_collect(struct collector *c, bool with_idle);
void collector_collect_uncore(struct collector *c, struct counter *counter);
