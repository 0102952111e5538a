/* SPDX-License-Identifier: MIT */
#pragma once

/* How many counters each core type has, who holds them, and what reading one costs. */

#include "daemon/counter/counter.h"

/* Reading a counter takes some tens of nanoseconds, and a virtual machine's exit far more. */
#define SLOW_READ_NS 400

/* The general-purpose counters of one CPU. The .varlink file describes the members, under PMU. */
struct pmu_census {
	const struct pmu *pmu;
	unsigned counters;
	unsigned watchdog, configured, clients, others, free;
	unsigned reads;
};

/* A zeroed struct has not been taken. */
struct census {
	size_t n_pmus;
	struct pmu_census *pmus;
	bool read_is_timed;
	uint64_t read_ns;
	uint64_t taken_ns; /* Set it to 0 when the counters have changed. */
};

/* Takes it again unless it is fresh. In a pause it leaves the PMU alone, and stays as it was. */
void census_update(struct census *census, const struct counters *set);
void census_clear(struct census *census);
