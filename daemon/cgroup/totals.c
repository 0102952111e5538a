/* SPDX-License-Identifier: MIT */

/* The counts of the tree. tree.c has its shape. */

#include <utlist.h>

#include "bpf/journal.h"
#include "daemon/cgroup/tree.h"

/* An exiting task can still run for a moment after its cgroup is gone. */
#define GRACE_NS NSEC_PER_SEC

struct account *tree_account_of(struct tree *tree, uint64_t owner, uint64_t parent)
{
	struct cgroup *cgroup;

	if (owner == OWNER_IDLE)
		return &tree->idle;

	cgroup = tree_find(tree, owner) ?: tree_find(tree, parent);
	return cgroup ? cgroup_account(cgroup) : &tree->lost;
}

void tree_note_loss(struct tree *tree, enum loss loss, uint64_t since_ns)
{
	bool only_root = loss == LOSS_UNCORE || loss == LOSS_SAVED_STATE;

	tree->losses[loss]++;
	tree->root->account.losses++;
	for (struct cgroup *c = tree->root; !only_root && (c = cgroup_walk(c, tree->root));)
		c->account.losses += !c->removed || c->removed_ns + GRACE_NS >= since_ns;

	if (tree->observer.lost)
		tree->observer.lost(loss, since_ns, tree->observer.userdata);
}

void tree_settle(struct tree *tree, uint64_t flushed_ns)
{
	while (tree->first_unsettled && tree->first_unsettled->removed_ns <= flushed_ns)
		tree->first_unsettled = tree->first_unsettled->next_queued;
}

size_t tree_tick(struct tree *tree, uint64_t now, uint64_t retention_ns)
{
	struct cgroup *cgroup, *next;
	size_t n_expired = 0;

	DL_FOREACH_SAFE2(tree->removed, cgroup, next, next_queued) {
		uint64_t age_ns = now - MIN(now, cgroup->removed_ns);
		bool due = age_ns > retention_ns;

		if (cgroup == tree->first_unsettled || age_ns <= GRACE_NS ||
		    (!due && tree->n_unretained == 0))
			break;
		if ((due || !cgroup->retained) && !cgroup->children) {
			tree_expire(tree, cgroup);
			n_expired++;
		}
	}
	return n_expired;
}

int tree_remap(struct tree *tree, const struct slot_map *map)
{
	bool failed = account_remap(&tree->idle, map) < 0;

	failed |= account_remap(&tree->lost, map) < 0;
	SUBTREE_FOREACH(cgroup, tree->root) {
		failed |= account_remap(&cgroup->account, map) < 0;
		failed |= cgroup->forgotten && account_remap(cgroup->forgotten, map) < 0;
	}
	return failed ? -ENOMEM : 0;
}

int tree_sum_up(struct tree *tree)
{
	int r = account_sum_up(&tree->idle) ?: account_sum_up(&tree->lost);

	for (struct cgroup *c = cgroup_first_leaf(tree->root); r >= 0 && c;
	     c = cgroup_walk_up(c, tree->root))
		r = account_sum_up(&c->account) ?: c->forgotten ? account_sum_up(c->forgotten) : 0;
	return r;
}

uint64_t cgroup_sum_losses(const struct cgroup *cgroup, bool by_path)
{
	uint64_t sum = 0;

	for (; cgroup; cgroup = by_path ? cgroup->older : NULL)
		sum += cgroup->account.losses +
		       (by_path && cgroup->forgotten ? cgroup->forgotten->losses : 0);
	return sum;
}

int cgroup_sum(const struct cgroup *cgroup, bool by_path, struct ledger *sum)
{
	for (; cgroup; cgroup = by_path ? cgroup->older : NULL) {
		if (ledger_add(sum, &cgroup->account.total) < 0)
			return -ENOMEM;
		if (by_path && cgroup->forgotten && ledger_add(sum, &cgroup->forgotten->total) < 0)
			return -ENOMEM;
	}
	return 0;
}

int cgroup_sum_per_cpu(const struct cgroup *top, bool by_path, struct cpu_ledgers *sum)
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
