/* SPDX-License-Identifier: MIT */
#pragma once

/* Those who ask for the same event share one counter. */

#include "daemon/counter/counter.h"

/*
 * Finds or makes a counter for each event of the list, and adds a user to it. `ret` has room for
 * one per event. An event that the machine refuses gets a counter that says why.
 */
int counters_acquire(struct counters *set, const struct event_list *list, struct counter **ret);

/* A counter for this event that can be shared, in whatever group, or NULL. */
struct counter *counters_find(const struct counters *set, const struct event_spec *spec);
