/* SPDX-License-Identifier: MIT */

#include "daemon/cgroup/ledger.h"

int ledger_reserve(struct ledger *l, size_t n_slots)
{
	return GROW_ZEROED(l->tallies, l->n_slots, n_slots);
}

int ledger_add(struct ledger *sum, const struct ledger *l)
{
	int r = ledger_reserve(sum, l->n_slots);

	if (r < 0)
		return r;
	for (size_t slot = 0; slot < l->n_slots; slot++)
		tally_add(&sum->tallies[slot], &l->tallies[slot]);
	return 0;
}

void ledger_reset_slot(struct ledger *l, unsigned slot)
{
	if (slot < l->n_slots)
		l->tallies[slot] = (struct tally){ 0 };
}

void ledger_clear(struct ledger *l)
{
	free(l->tallies);
	*l = (struct ledger){ 0 };
}

void cpu_ledgers_clear(struct cpu_ledgers *c)
{
	for (size_t cpu = 0; cpu < c->n_cpus; cpu++)
		ledger_clear(&c->ledgers[cpu]);
	free(c->ledgers);
	*c = (struct cpu_ledgers){ 0 };
}
