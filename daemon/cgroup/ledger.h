/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/cgroup/scale.h"

/* Events take the lowest free slots. A restart can hold two earlier sets of them and a new one. */
#define MAX_SLOTS 384U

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
void ledger_reset_slot(struct ledger *l, unsigned slot);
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
