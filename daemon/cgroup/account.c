/* SPDX-License-Identifier: MIT */

#include "daemon/cgroup/account.h"

void account_clear(struct account *a)
{
	ledger_clear(&a->total);
	cpu_table_clear(&a->own);
	free(a->scalers);
	*a = (struct account){ 0 };
}

static int reserve_totals(struct account *a, size_t n_slots)
{
	int r = n_slots > MAX_SLOTS ? -ERANGE : 0;

	for (; r >= 0 && a; a = a->parent)
		r = ledger_reserve(&a->total, n_slots);
	return r;
}

static void add_to_totals(struct account *a, const struct ledger *gain)
{
	for (; a; a = a->parent)
		(void)ledger_add(&a->total, gain);
}

int account_charge(struct account *a, struct charge *charge)
{
	struct tally tallies[MAX_SLOTS];
	struct ledger gain = { .tallies = tallies };
	size_t n_scalers = 0;
	int r;

	for (size_t i = 0; i < charge->n_samples; i++) {
		size_t end = (size_t)charge->samples[i].slot + 1;

		gain.n_slots = MAX(gain.n_slots, end);
		if (charge->samples[i].multiplexed)
			n_scalers = MAX(n_scalers, end);
	}

	r = reserve_totals(a, gain.n_slots);
	if (r >= 0)
		r = GROW_ZEROED(a->scalers, a->n_scalers, n_scalers);
	if (r < 0)
		return r;

	memset(tallies, 0, gain.n_slots * sizeof(*tallies));
	for (size_t i = 0; i < charge->n_samples; i++) {
		struct sample *s = &charge->samples[i];

		if (s->multiplexed)
			s->tally.estimated = scaler_add(&a->scalers[s->slot], &s->tally,
							&a->total.tallies[s->slot]);
		tally_add(&tallies[s->slot], &s->tally);
	}

	r = cpu_table_add(&a->own, charge->cpu, &gain);
	if (r >= 0)
		add_to_totals(a, &gain);
	return r;
}

int account_restore(struct account *a, const struct cpu_table *counts)
{
	_cleanup_(ledger_clear) struct ledger sum = { 0 };
	struct tally tallies[MAX_SLOTS];
	int r = reserve_totals(a, counts->n_slots);

	for (size_t row = 0; r >= 0 && row < counts->n_rows; row++) {
		cpu_table_get(counts, row, tallies);
		r = ledger_add(&sum, &(struct ledger){ counts->n_slots, tallies });
	}
	if (r >= 0)
		r = cpu_table_merge(&a->own, counts);
	if (r >= 0)
		add_to_totals(a, &sum);
	return r;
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

	for (size_t row = 0; slot < a->own.n_slots && row < a->own.n_rows; row++) {
		struct tally tallies[MAX_SLOTS];
		unsigned cpu = cpu_table_get(&a->own, row, tallies);

		if (tallies[slot].enabled_ns > 0)
			*ret_cpu = cpu;
	}
	a->scalers[slot] = (struct scaler){ 0 };
	return ns;
}

void account_reset_slot(struct account *a, unsigned slot)
{
	ledger_reset_slot(&a->total, slot);
	cpu_table_reset_slot(&a->own, slot);
	if (slot < a->n_scalers)
		a->scalers[slot] = (struct scaler){ 0 };
}
