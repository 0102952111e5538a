/* SPDX-License-Identifier: MIT */
#pragma once

/* Shorthands for the tests that fill a tree with counts. */

#include "daemon/cgroup/tree.h"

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
