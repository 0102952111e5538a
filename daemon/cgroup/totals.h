/* SPDX-License-Identifier: MIT */
#pragma once

/* Where the tree of cgroups meets accounting, which knows nothing of them. */

#include "daemon/accounting/batch.h"
#include "daemon/cgroup/tree.h"

/* Where an owner's counts go. An unknown owner's go to its parent, or failing that to `lost`. */
struct account *tree_account_of(struct tree *tree, uint64_t owner, uint64_t parent);

/* Notes that counts are missing, from any cgroup that has existed since since_ns. */
void tree_note_loss(struct tree *tree, enum loss loss, uint64_t since_ns);

/* Changes the slots of every account. */
int tree_remap(struct tree *tree, const struct slot_map *map);

/* Works the totals out from the accounts' own counts, in a tree that has only those. */
int tree_sum_up(struct tree *tree);
