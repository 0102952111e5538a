/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Chooses the culprits that get a series: for each cgroup, the few that it has waited behind most
 * of late. The daemon's own list is longer, and an entry that leaves it comes back from zero.
 */

#include "cgperf.h"
#include "common/map.h"

#define CULPRITS_MAX_SHOWN 5

/* A zeroed struct has seen no reading. */
struct culprits {
	struct map victims; /* By path. */
	uint64_t time_ns;
};

void culprits_clear(struct culprits *culprits);

/* Takes each reading in turn. If memory runs out, some culprits are not shown. */
void culprits_update(struct culprits *culprits, const struct cgperf_reading *reading);

/* For a cgroup of the last reading, from which the paths are borrowed. Returns how many. */
size_t culprits_get(const struct culprits *culprits, const struct cgperf_cgroup *cgroup,
		    struct cgperf_culprit ret[static CULPRITS_MAX_SHOWN]);
