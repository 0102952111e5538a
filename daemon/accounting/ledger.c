/* SPDX-License-Identifier: MIT */

#include "daemon/accounting/ledger.h"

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

size_t slot_map_size(const struct slot_map *map, size_t n_slots)
{
	size_t n = map->n;

	while (n > 0 && map->from[n - 1] >= n_slots)
		n--;
	return n;
}

bool slot_map_changes(const struct slot_map *map, size_t n_slots)
{
	for (size_t slot = 0; slot < MIN(n_slots, map->n); slot++)
		if (map->from[slot] != slot)
			return true;
	return slot_map_size(map, n_slots) != n_slots;
}

int slot_map_apply(const struct slot_map *map, void *arrayp, size_t *n, size_t element_size)
{
	size_t n_new = slot_map_size(map, *n);
	char *old, *new;

	if (!slot_map_changes(map, *n))
		return 0;

	memcpy(&old, arrayp, sizeof(old));
	new = n_new > 0 ? calloc(n_new, element_size) : NULL;
	for (size_t slot = 0; new && slot < n_new; slot++)
		if (map->from[slot] < *n)
			memcpy(new + slot *element_size, old + map->from[slot] * element_size,
			       element_size);

	free(old);
	memcpy(arrayp, &new, sizeof(new));
	*n = new ? n_new : 0;
	return *n == n_new ? 0 : -ENOMEM;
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
