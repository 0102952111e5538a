/* SPDX-License-Identifier: MIT */
#pragma once

/* A set of CPU numbers. */

#include "common/buffer.h"

/* The most that Linux can be configured for. */
#define MAX_CPUS 8192U

/* A zeroed struct is the empty set. */
struct cpuset {
	uint64_t bits[MAX_CPUS / 64];
};

static inline bool cpuset_has(const struct cpuset *set, unsigned cpu)
{
	return cpu < MAX_CPUS && (set->bits[cpu / 64] >> (cpu % 64) & 1);
}

static inline void cpuset_add(struct cpuset *set, unsigned cpu)
{
	assert(cpu < MAX_CPUS);
	set->bits[cpu / 64] |= UINT64_C(1) << (cpu % 64);
}

/* The first member that is not below `cpu`, or MAX_CPUS. */
unsigned cpuset_next(const struct cpuset *set, unsigned cpu);

#define CPUSET_FOREACH(cpu, set) \
	for (unsigned cpu = cpuset_next(set, 0); cpu < MAX_CPUS; cpu = cpuset_next(set, cpu + 1))

/*
 * These take lists like "0-3,8", and add to what the set holds already. A bad list leaves the set
 * unchanged, and gives -EINVAL, or -ERANGE for a number that is MAX_CPUS or more.
 */
int cpuset_parse(struct cpuset *set, const char *list);
int cpuset_read(struct cpuset *set, const char *path);

void cpuset_format(const struct cpuset *set, struct buffer *out);
