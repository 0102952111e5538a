/* SPDX-License-Identifier: MIT */

#include "daemon/accounting/account.h"

void account_clear(struct account *a)
{
	ledger_clear(&a->total);
	cpu_table_clear(&a->own);
	free(a->estimators);
	*a = (struct account){ 0 };
}

int account_merge(struct account *sum, const struct account *a)
{
	sum->losses += a->losses;
	if (ledger_add(&sum->total, &a->total) < 0)
		return -ENOMEM;
	return cpu_table_merge(&sum->own, &a->own);
}

int account_sum_up(struct account *a)
{
	struct tally tallies[MAX_SLOTS];

	for (size_t row = 0; row < a->own.n_rows; row++) {
		cpu_table_get(&a->own, row, tallies);
		if (ledger_add(&a->total, &(struct ledger){ a->own.n_slots, tallies }) < 0)
			return -ENOMEM;
	}
	return a->parent ? ledger_add(&a->parent->total, &a->total) : 0;
}

int account_remap(struct account *a, const struct slot_map *map)
{
	int r = SLOT_MAP_APPLY(map, a->total.tallies, a->total.n_slots);

	(void)SLOT_MAP_APPLY(map, a->estimators, a->n_estimators);
	return cpu_table_remap(&a->own, map) ?: r;
}
