/* SPDX-License-Identifier: MIT */
#pragma once

/* Shorthands for the tests that fill a tree with counts. */

#include "daemon/cgroup/retention.h"
#include "daemon/cgroup/totals.h"

/* Books a charge as a batch of its own. */
static inline int charge_tree(struct tree *tree, struct batch batch, struct charge *charge)
{
	int r = batch_add(&batch, tree_account_of(tree, charge->owner, charge->parent), charge);

	batch_roll_up(&batch);
	return r;
}

/* The change that copies one slot to another, or with NO_SLOT empties it. */
static inline struct slot_map slot_map_of(unsigned to, unsigned from)
{
	struct slot_map map = { MAX_SLOTS };

	for (unsigned slot = 0; slot < MAX_SLOTS; slot++)
		map.from[slot] = (uint16_t)(slot == to ? from : slot);
	return map;
}

#define SLOT_MAP(to, from) ((struct slot_map[]){ slot_map_of(to, from) })

/* These add the totals of a cgroup's subtree to *sum; with by_path, those of its predecessors too.
 */
static inline int cgroup_sum(const struct cgroup *cgroup, bool by_path, struct tallies *sum)
{
	for (; cgroup; cgroup = by_path ? cgroup->older : NULL) {
		if (tallies_add(sum, &cgroup->account.total) < 0)
			return -ENOMEM;
		if (by_path && cgroup->forgotten && tallies_add(sum, &cgroup->forgotten->total) < 0)
			return -ENOMEM;
	}
	return 0;
}

static inline int cgroup_sum_per_cpu(const struct cgroup *top, bool by_path,
				     struct cpu_tallies *sum)
{
	for (; top; top = by_path ? top->older : NULL) {
		SUBTREE_FOREACH(cgroup, top)
			if (account_unpack_own(&cgroup->account, sum) < 0)
				return -ENOMEM;
		if (by_path && top->forgotten && cpu_table_unpack(&top->forgotten->own, sum) < 0)
			return -ENOMEM;
	}
	return 0;
}

static inline uint64_t cgroup_sum_losses(const struct cgroup *cgroup, bool by_path)
{
	uint64_t sum = 0;

	for (; cgroup; cgroup = by_path ? cgroup->older : NULL)
		sum += cgroup->account.losses +
		       (by_path && cgroup->forgotten ? cgroup->forgotten->losses : 0);
	return sum;
}
