/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Totals belong to the event, not to the counter that happens to count it. When a reload or a
 * restart gives a configured event another counter, that one inherits the totals. A client that
 * holds either counter sees no change.
 */

#include "daemon/accounting/tallies.h"
#include "daemon/counter/subscription.h"

/* Makes the item's counter carry on a predecessor's totals. That may give the item a twin. */
int lineage_link(struct counters *set, struct named_counter *item, struct counter *predecessor);

/* Finds a predecessor for each event of the next configuration. That may add twins. */
int lineage_trace(struct counters *set, struct subscription *next);

/* Before the CPUs change plans: a counter takes the slot of a predecessor that nobody needs. */
void lineage_begin(struct counters *set);

/*
 * Once the old plans' rows are drained: starts the new counters, deletes the unused ones, and says
 * what has to happen to the accounts' slots.
 */
void lineage_finish(struct counters *set, const struct subscription *configured,
		    struct slot_map *ret);

/* Keeps the slots of these counters, and no others. */
void lineage_keep_slots(const struct counters *set, struct slot_map *ret);
