/* SPDX-License-Identifier: MIT */
#pragma once

/* Who holds which counters. */

#include "daemon/counter/sharing.h"

struct named_counter {
	struct event_spec spec; /* As this holder asked for it: its name, scale, unit and group. */
	struct counter *counter;
};

/*
 * The counters that a connection or the configuration uses, under its own names for them. A name
 * that is in two groups is there twice, and the first one is reported. A zeroed struct is empty.
 */
struct subscription {
	size_t n_items;
	struct named_counter *items;
	unsigned last_group; /* Of the items' specs. */
};

/*
 * Appends the list's events. -EEXIST: one has the name of another event, and *ret_clash is it.
 * -E2BIG: that would make more than MAX_EVENTS names.
 */
int subscription_add(struct subscription *s, struct counters *set, const struct event_list *list,
		     const struct event_spec **ret_clash);

const struct named_counter *subscription_find(const struct subscription *s, const char *name);

/* These only take users away. The next cycle frees the counters that have none. */
void subscription_remove(struct subscription *s, const char *name);
void subscription_truncate(struct subscription *s, size_t n_items);
void subscription_clear(struct subscription *s);

/* How many of its counters have no other user. */
size_t subscription_count_sole(const struct subscription *s);
