/* SPDX-License-Identifier: MIT */
#pragma once

/* The counters that exist. Those who ask for the same event share one. */

#include "common/buffer.h"
#include "daemon/counter/uncore.h"

enum counter_feed {
	FEED_NONE,     /* Not supported. */
	FEED_PERF,     /* A perf event on each CPU. */
	FEED_CLOCK,    /* The clock that every CPU reads anyway. */
	FEED_SWITCHES, /* The scheduler hook's count of its own calls. */
	FEED_UNCORE,
};

/* One distinct event, however many ask for it. */
struct counter {
	struct event_spec spec; /* As its first user spelled it. Empty in an earlier daemon's. */
	char *key; /* What it counts, in words that another daemon will find the same. */
	enum counter_feed feed;
	char *reason;      /* Why it is not supported. */
	unsigned slot;     /* Its index in every account. */
	unsigned users;    /* At 0 it only waits to be taken off the CPUs. */
	bool started;      /* It has been put on the CPUs. */
	uint64_t since_ns; /* When its totals began, or 0 if it has never counted. */

	/* The configuration's names for it, each with a NUL. They last from one daemon to the next.
	 */
	bool configured;
	struct buffer names;

	struct counter *predecessor; /* Until it has started: the counter whose totals it gets. */

	/*
	 * Counters that open together share a number and are neighbours in the list. A group never
	 * changes: what remains of one gets a new number.
	 */
	unsigned group;

	struct uncore uncore;
	struct counter *prev, *next;
};

/* Every event that anyone has asked for. */
struct counters {
	struct counter *list;
	unsigned last_group;
	struct pmu_registry *pmus;
	const struct cpuset *cpus; /* Where events can be tried. */
};

/*
 * Finds or makes a counter for each event of the list, and adds a user to it. `ret` has room for
 * one per event. An event that the machine refuses gets a counter that says why.
 */
int counters_acquire(struct counters *set, const struct event_list *list, struct counter **ret);

/* A counter in use for this event, in whatever group, or NULL. */
struct counter *counters_find(const struct counters *set, const struct event_spec *spec);

/* Whether one has come, or lost its last user, since the CPUs got their plans. */
bool counters_have_changed(const struct counters *set);

size_t counters_in_use(const struct counters *set);

/* Takes the counters that have no users out of their groups. */
void counters_regroup(struct counters *set);

/* An earlier daemon's counter. It has no users, and only passes its totals on. NULL: no memory. */
struct counter *counters_add_saved(struct counters *set, unsigned slot, const char *key);

/* A second counter on the same perf events, for other totals. It has no users yet. */
struct counter *counters_add_twin(struct counters *set, struct counter *original);

void counters_delete(struct counters *set, struct counter *counter);
void counters_clear(struct counters *set);
