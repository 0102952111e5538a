/* SPDX-License-Identifier: MIT */

/* The counts of the tree. tree.c has its shape. */

#include <utlist.h>

#include "bpf/journal.h"
#include "daemon/cgroup/tree.h"

/* An exiting task can still run for a moment after its cgroup is gone. */
#define GRACE_NS NSEC_PER_SEC

static int charge_account(struct tree *tree, struct account *account, uint64_t owner,
			  struct charge *charge)
{
	int r = account_charge(account, charge);

	if (r >= 0 && tree->observer.charged)
		tree->observer.charged(owner, charge, tree->observer.userdata);
	return r;
}

int tree_charge(struct tree *tree, struct charge *charge)
{
	struct cgroup *cgroup;

	if (charge->owner == OWNER_IDLE)
		return charge_account(tree, &tree->idle, OWNER_IDLE, charge);

	cgroup = tree_find(tree, charge->owner) ?: tree_find(tree, charge->parent);
	while (cgroup && !cgroup->tracked)
		cgroup = cgroup->parent;
	if (!cgroup || charge_account(tree, &cgroup->account, cgroup->id, charge) < 0)
		return charge_account(tree, &tree->lost, OWNER_LOST, charge);

	if (!cgroup->in_interval && cgroup->account.n_scalers > 0) {
		cgroup->in_interval = true;
		LL_PREPEND2(tree->in_interval, cgroup, next_in_interval);
	}
	return 0;
}

/*
 * If an event never had its turn in a cgroup that has gone, the nearest ancestor that has a rate
 * estimates the time. Otherwise a parent of short jobs would read low.
 */
static void settle_slot(struct tree *tree, struct cgroup *cgroup, unsigned slot)
{
	struct sample sample = { .slot = slot };
	struct charge charge = { .n_samples = 1, .samples = &sample };
	uint64_t ns = account_take_unmeasured(&cgroup->account, slot, &charge.cpu);

	for (struct cgroup *heir = cgroup->parent; ns > 0 && heir; heir = heir->parent) {
		struct tally rate = ledger_get(&heir->account.total, slot);

		if (rate.running_ns > 0) {
			sample.tally.estimated = tally_extrapolate(&rate, ns);
			(void)charge_account(tree, &heir->account, heir->id, &charge);
			return;
		}
	}
}

/* The first jobs of a new parent wait a little for their siblings' rate, which suits them best. */
static bool awaits_rate(const struct cgroup *cgroup, unsigned slot, uint64_t now)
{
	struct tally parent = ledger_get(&cgroup->parent->account.total, slot);

	return parent.enabled_ns > 0 && parent.running_ns == 0 &&
	       now - cgroup->removed_ns < GRACE_NS;
}

void tree_settle(struct tree *tree, uint64_t flushed_ns)
{
	struct cgroup *cgroup = tree->first_unsettled, *waiting = NULL;

	for (; cgroup && cgroup->removed_ns <= flushed_ns; cgroup = cgroup->next_removed)
		for (unsigned slot = 0; slot < cgroup->account.n_scalers; slot++) {
			if (!awaits_rate(cgroup, slot, flushed_ns))
				settle_slot(tree, cgroup, slot);
			else if (!waiting)
				waiting = cgroup;
		}
	tree->first_unsettled = waiting ?: cgroup;
}

static void close_intervals(struct tree *tree)
{
	account_close_interval(&tree->idle);
	account_close_interval(&tree->lost);
	for (struct cgroup *c = TAKE_PTR(tree->in_interval); c; c = c->next_in_interval) {
		account_close_interval(&c->account);
		c->in_interval = false;
	}
}

size_t tree_tick(struct tree *tree, uint64_t now, uint64_t retention_ns)
{
	struct cgroup *cgroup, *next;
	size_t n_expired = 0;

	close_intervals(tree);

	DL_FOREACH_SAFE2(tree->removed, cgroup, next, next_removed) {
		uint64_t age_ns = now - MIN(now, cgroup->removed_ns);
		bool due = age_ns > retention_ns;

		if (cgroup == tree->first_unsettled || age_ns <= GRACE_NS ||
		    (!due && tree->n_unretained == 0))
			break;
		if (due || (!cgroup->retained && !cgroup->children)) {
			tree_expire(tree, cgroup);
			n_expired++;
		}
	}
	return n_expired;
}

void tree_reset_slot(struct tree *tree, unsigned slot)
{
	account_reset_slot(&tree->idle, slot);
	account_reset_slot(&tree->lost, slot);
	SUBTREE_FOREACH(cgroup, tree->root) {
		account_reset_slot(&cgroup->account, slot);
		if (cgroup->forgotten)
			account_reset_slot(cgroup->forgotten, slot);
	}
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
			if (cpu_table_unpack(&cgroup->account.own, sum) < 0)
				return -ENOMEM;
		if (by_path && top->forgotten && cpu_table_unpack(&top->forgotten->own, sum) < 0)
			return -ENOMEM;
	}
	return 0;
}
