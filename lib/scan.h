/* SPDX-License-Identifier: MIT */
#pragma once

#include "cgperf.h"
#include "lib/arena.h"

/*
 * json-c allocates some 200 times for a cgroup, which would be most of a scrape's cost. This reads
 * one that is spelled just as json_put_cgroup() does, with the events of the reading that is the
 * arena's root. It returns where the cgroup ends, or NULL to leave it to json-c. *end is a NUL.
 */
const char *scan_cgroup(struct arena *arena, const char *text, const char *end,
			const struct cgperf_cgroup **ret);
