/* SPDX-License-Identifier: MIT */
#pragma once

/* The unit of counting, and arrays of it by event. */

#include "common/util.h"

/* One event's count. Its value is raw + estimated. */
struct tally {
	uint64_t raw;
	uint64_t estimated; /* For the time that the event spent off the PMU. */
	uint64_t enabled_ns;
	uint64_t running_ns;
};

static inline void tally_add(struct tally *sum, const struct tally *t)
{
	sum->raw += t->raw;
	sum->estimated += t->estimated;
	sum->enabled_ns += t->enabled_ns;
	sum->running_ns += t->running_ns;
}

/* Events take the lowest free slots. Format 1 of the saved state can have three full sets. */
#define MAX_SLOTS 384U
#define NO_SLOT UINT16_MAX

/* A change of slots: each gets the counts of slot `from`, or zeros for NO_SLOT and from n on. */
struct slot_map {
	size_t n;
	uint16_t from[MAX_SLOTS];
};

/* How many slots an array of n_slots needs after the change. */
size_t slot_map_size(const struct slot_map *map, size_t n_slots);
bool slot_map_changes(const struct slot_map *map, size_t n_slots);

/* Changes an array that is indexed by slot. If memory runs out, it is emptied. */
#define SLOT_MAP_APPLY(map, array, n) slot_map_apply(map, &(array), &(n), sizeof(*(array)))
int slot_map_apply(const struct slot_map *map, void *arrayp, size_t *n, size_t element_size);

/*
 * A tally for each event, by the event's slot. It grows on demand, so that a cgroup that never ran
 * costs nothing. A zeroed struct is all zeros.
 */
struct tallies {
	size_t n_slots;
	struct tally *by_slot;
};

int tallies_reserve(struct tallies *t, size_t n_slots);
int tallies_add(struct tallies *sum, const struct tallies *t);
void tallies_clear(struct tallies *t);

static inline struct tally tallies_get(const struct tallies *t, unsigned slot)
{
	return slot < t->n_slots ? t->by_slot[slot] : (struct tally){ 0 };
}

/* The tallies of each CPU, by its number, for adding up. struct cpu_table is for keeping. */
struct cpu_tallies {
	size_t n_cpus;
	struct tallies *by_cpu;
};

void cpu_tallies_clear(struct cpu_tallies *c);

static inline struct tallies cpu_tallies_get(const struct cpu_tallies *c, unsigned cpu)
{
	return cpu < c->n_cpus ? c->by_cpu[cpu] : (struct tallies){ 0 };
}
