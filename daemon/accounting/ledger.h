/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/accounting/scale.h"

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
struct ledger {
	size_t n_slots;
	struct tally *tallies;
};

int ledger_reserve(struct ledger *l, size_t n_slots);
int ledger_add(struct ledger *sum, const struct ledger *l);
void ledger_clear(struct ledger *l);

static inline struct tally ledger_get(const struct ledger *l, unsigned slot)
{
	return slot < l->n_slots ? l->tallies[slot] : (struct tally){ 0 };
}

/* A ledger for each CPU, by its number, for adding up. struct cpu_table is for keeping. */
struct cpu_ledgers {
	size_t n_cpus;
	struct ledger *ledgers;
};

void cpu_ledgers_clear(struct cpu_ledgers *c);

static inline struct ledger cpu_ledgers_get(const struct cpu_ledgers *c, unsigned cpu)
{
	return cpu < c->n_cpus ? c->ledgers[cpu] : (struct ledger){ 0 };
}
