/* SPDX-License-Identifier: MIT */
#pragma once

/* Writes the list of events that some metrics need, with their groups. */

#include "daemon/metric/bind.h"

struct grouping_rules {
	bool watchdog, smt;
	const struct event_list *counted; /* Events to leave out, by their names. May be NULL. */
};

/* The rules for this machine as it is now. */
struct grouping_rules grouping_rules_read(const struct pmu_registry *pmus);

/* Appends nothing if no event is needed. */
int grouping_write(const struct bound_metrics *bound, const struct pmu_registry *pmus,
		   const struct grouping_rules *rules, struct buffer *out);
