/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Prometheus's increase() and rate() take no notice of a series' first value, which for a short
 * container is all its work. So a cgroup that was made since a scraper's last scrape is first shown
 * to it as it began, at zero. This remembers which cgroups one scraper has seen.
 */

#include "cgperf.h"
#include "common/util.h"

/* A zeroed struct belongs to a scraper that has had no scrape, and to which nothing is newborn. */
struct sightings {
	uint64_t highest_id;
	size_t n;
	unsigned int *keys; /* Sorted. */
};

void sightings_clear(struct sightings *sightings);

bool sightings_is_newborn(const struct sightings *sightings, const struct cgperf_cgroup *cgroup);

/* After a scrape. If memory runs out, they start afresh. */
void sightings_update(struct sightings *sightings, const struct cgperf_reading *reading);
