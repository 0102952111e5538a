/* SPDX-License-Identifier: MIT */
#pragma once

/* Events that belong to a socket, and so to no cgroup. */

#include "daemon/accounting/scale.h"
#include "daemon/counter/perf.h"

/* An uncore event on one PMU and one of the CPUs that stand for its sockets. */
struct uncore_box {
	const struct event_binding *binding;
	unsigned cpu, socket;
	int fd;
	uint64_t id; /* The kernel's, for the event that is open. */
	struct perf_value last;
	struct scaler scaler;
	struct tally total;
};

/* Uncore events have no owner, so the daemon reads them itself. A zeroed struct has no boxes. */
struct uncore {
	size_t n_boxes;
	struct uncore_box *boxes;
};

/* spec must outlive it. */
int uncore_open(struct uncore *u, const struct event_spec *spec, const struct pmu_registry *pmus);
void uncore_close(struct uncore *u);

/* Takes over the totals of the same event, and its descriptors if it has any. */
void uncore_inherit(struct uncore *heir, struct uncore *old);

/* Returns whether a box has died or come back, so that counts are missing. */
bool uncore_collect(struct uncore *u);
