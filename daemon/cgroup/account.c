/* SPDX-License-Identifier: MIT */

#include "daemon/cgroup/account.h"

void account_clear(struct account *a)
{
	ledger_clear(&a->total);
	cpu_ledgers_clear(&a->own);
	free(a->scalers);
	*a = (struct account){ 0 };
}

static int reserve(struct account *a, const struct charge *charge)
{
	size_t n_slots = 0, n_scalers = 0;
	int r;

	for (size_t i = 0; i < charge->n_samples; i++) {
		size_t end = (size_t)charge->samples[i].slot + 1;

		n_slots = MAX(n_slots, end);
		if (charge->samples[i].multiplexed)
			n_scalers = MAX(n_scalers, end);
	}

	r = GROW_ZEROED(a->scalers, a->n_scalers, n_scalers);
	if (r >= 0)
		r = cpu_ledgers_reserve(&a->own, charge->cpu, n_slots);
	for (; r >= 0 && a; a = a->parent)
		r = ledger_reserve(&a->total, n_slots);
	return r;
}

static void add_up(struct account *a, unsigned cpu, unsigned slot, const struct tally *t)
{
	tally_add(&a->own.ledgers[cpu].tallies[slot], t);
	for (; a; a = a->parent)
		tally_add(&a->total.tallies[slot], t);
}

int account_charge(struct account *a, struct charge *charge)
{
	int r = reserve(a, charge);

	if (r < 0)
		return r;

	for (size_t i = 0; i < charge->n_samples; i++) {
		struct sample *s = &charge->samples[i];

		if (s->multiplexed)
			s->tally.estimated = scaler_add(&a->scalers[s->slot], &s->tally,
							&a->total.tallies[s->slot]);
		add_up(a, charge->cpu, s->slot, &s->tally);
	}
	return 0;
}

void account_close_interval(struct account *a)
{
	for (unsigned slot = 0; slot < a->n_scalers; slot++) {
		struct tally history = ledger_get(&a->total, slot);

		scaler_close(&a->scalers[slot], &history);
	}
}

uint64_t account_take_unmeasured(struct account *a, unsigned slot, unsigned *ret_cpu)
{
	uint64_t ns = slot < a->n_scalers ? a->scalers[slot].enabled_ns : 0;

	if (ns == 0 || a->total.tallies[slot].running_ns > 0)
		return 0;

	for (unsigned cpu = 0; cpu < a->own.n_cpus; cpu++)
		if (ledger_get(&a->own.ledgers[cpu], slot).enabled_ns > 0)
			*ret_cpu = cpu;
	a->scalers[slot] = (struct scaler){ 0 };
	return ns;
}

void account_reset_slot(struct account *a, unsigned slot)
{
	ledger_reset_slot(&a->total, slot);
	cpu_ledgers_reset_slot(&a->own, slot);
	if (slot < a->n_scalers)
		a->scalers[slot] = (struct scaler){ 0 };
}
