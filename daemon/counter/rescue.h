/* SPDX-License-Identifier: MIT */
#pragma once

/* Gets holders out of a group that cannot get onto the PMU, where other counters could serve. */

#include "daemon/counter/subscription.h"

/* Says that a group is closed on these CPUs for want of a turn; or, with none, that it is not. */
void rescue_mark(struct counters *set, unsigned group, const struct cpuset *cpus);

/*
 * Gives other counters, with the same totals, to the items that asked for only part of a starved
 * group, or for a weak one. An item stays where it is if there is no room for more counters.
 */
void rescue_subscription(struct counters *set, struct subscription *s);
