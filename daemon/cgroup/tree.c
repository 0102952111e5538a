/* SPDX-License-Identifier: MIT */

#include <utlist.h>

#include "bpf/journal.h"
#include "common/escape.h"
#include "daemon/cgroup/tree.h"

struct cgroup *tree_find(const struct tree *tree, uint64_t id)
{
	struct cgroup *cgroup;

	HASH_FIND(by_id, tree->by_id, &id, sizeof(id), cgroup);
	return cgroup;
}

struct cgroup *tree_find_path(const struct tree *tree, const char *path)
{
	struct cgroup *cgroup;

	HASH_FIND(by_path, tree->by_path, path, strlen(path), cgroup);
	return cgroup;
}

const char *cgroup_name(const struct cgroup *cgroup)
{
	return strrchr(cgroup->path, '/') + 1;
}

struct cgroup *cgroup_walk(const struct cgroup *cgroup, const struct cgroup *top)
{
	if (cgroup->children)
		return cgroup->children;
	while (cgroup != top && !cgroup->next)
		cgroup = cgroup->parent;
	return cgroup == top ? NULL : cgroup->next;
}

static void cgroup_free(struct cgroup *cgroup)
{
	if (cgroup->forgotten)
		account_clear(cgroup->forgotten);
	free(cgroup->forgotten);
	account_clear(&cgroup->account);
	free(cgroup);
}
DEFINE_CLEANUP(struct cgroup *, cgroup_free)

static struct cgroup *cgroup_new(struct cgroup *parent, uint64_t id, const char *name)
{
	_cleanup_(buffer_clear) struct buffer path = { 0 };
	struct cgroup *cgroup;

	if (parent && parent->parent)
		buffer_puts(&path, parent->path);
	buffer_putc(&path, '/');
	name_escape(&path, name);

	cgroup = path.failed ? NULL : calloc(1, sizeof(*cgroup) + path.size + 1);
	if (!cgroup)
		return NULL;
	cgroup->id = id;
	cgroup->parent = parent;
	cgroup->account.parent = parent ? &parent->account : NULL;
	memcpy(cgroup->path, path.data, path.size);
	return cgroup;
}

/* Ids grow with time. A late notice can bring an older cgroup after a scan brought a newer one. */
static int link_path(struct tree *tree, struct cgroup *cgroup)
{
	struct cgroup *newest = tree_find_path(tree, cgroup->path);

	cgroup->older = newest;
	while (cgroup->older && cgroup->older->id > cgroup->id) {
		cgroup->newer = cgroup->older;
		cgroup->older = cgroup->older->older;
	}

	if (cgroup->newer) {
		cgroup->newer->older = cgroup;
	} else {
		HASH_ADD_KEYPTR(by_path, tree->by_path, cgroup->path, strlen(cgroup->path), cgroup);
		if (!HASH_WAS_ADDED(by_path, cgroup))
			return -ENOMEM;
		if (newest)
			HASH_DELETE(by_path, tree->by_path, newest);
	}
	if (cgroup->older)
		cgroup->older->newer = cgroup;
	return 0;
}

static void unlink_path(struct tree *tree, struct cgroup *cgroup)
{
	struct cgroup *older = cgroup->older;

	if (older)
		older->newer = cgroup->newer;

	if (cgroup->newer) {
		cgroup->newer->older = older;
	} else if (HASH_WAS_ADDED(by_path, cgroup)) {
		if (older)
			HASH_ADD_KEYPTR(by_path, tree->by_path, older->path, strlen(older->path),
					older);
		HASH_DELETE(by_path, tree->by_path, cgroup);
	}
}

static int insert(struct tree *tree, struct cgroup *parent, uint64_t id, const char *name,
		  struct cgroup **ret)
{
	_cleanup_(cgroup_freep) struct cgroup *cgroup = cgroup_new(parent, id, name);
	int r;

	if (!cgroup)
		return -ENOMEM;

	HASH_ADD(by_id, tree->by_id, id, sizeof(id), cgroup);
	if (!HASH_WAS_ADDED(by_id, cgroup))
		return -ENOMEM;

	r = link_path(tree, cgroup);
	if (r >= 0 && tree->observer.added) {
		r = tree->observer.added(cgroup, tree->observer.userdata);
		if (r < 0)
			unlink_path(tree, cgroup);
	}
	if (r < 0) {
		HASH_DELETE(by_id, tree->by_id, cgroup);
		return r;
	}

	if (parent)
		DL_APPEND(parent->children, cgroup);
	tree->n_live++;
	*ret = TAKE_PTR(cgroup);
	return 0;
}

int tree_add(struct tree *tree, struct cgroup *parent, uint64_t id, const char *name, uint64_t now,
	     struct cgroup **ret)
{
	struct cgroup *cgroup = tree_find(tree, id);

	if (!cgroup) {
		int r = parent->removed ? -ENOENT : insert(tree, parent, id, name, &cgroup);

		if (r < 0)
			return r;

		/* Of two cgroups with one path the older is gone, whether or not we were told. */
		if (cgroup->older)
			tree_remove(tree, cgroup->older, now);
		if (cgroup->newer)
			tree_remove(tree, cgroup, now);
	}
	if (ret)
		*ret = cgroup;
	return 0;
}

static void mark_removed(struct tree *tree, struct cgroup *cgroup, uint64_t now)
{
	cgroup->removed = true;
	cgroup->removed_ns = now;
	tree->n_live--;
	tree->n_removed++;

	*(tree->first_removed ? &tree->last_removed->next_removed : &tree->first_removed) = cgroup;
	tree->last_removed = cgroup;
	if (!tree->first_unsettled)
		tree->first_unsettled = cgroup;

	if (tree->observer.removed)
		tree->observer.removed(cgroup);
}

/* Walks children first, without recursion, because users choose the depth. */
static struct cgroup *first_leaf(struct cgroup *cgroup)
{
	while (cgroup->children)
		cgroup = cgroup->children;
	return cgroup;
}

static struct cgroup *next_upwards(const struct cgroup *cgroup, const struct cgroup *top)
{
	if (cgroup == top)
		return NULL;
	return cgroup->next ? first_leaf(cgroup->next) : cgroup->parent;
}

void tree_remove(struct tree *tree, struct cgroup *cgroup, uint64_t now)
{
	if (cgroup->removed)
		return;
	for (struct cgroup *c = first_leaf(cgroup); c; c = next_upwards(c, cgroup))
		if (!c->removed)
			mark_removed(tree, c, now);
}

int tree_charge(struct tree *tree, struct charge *charge)
{
	struct cgroup *cgroup;

	if (charge->owner == OWNER_IDLE)
		return account_charge(&tree->idle, charge);

	cgroup = tree_find(tree, charge->owner) ?: tree_find(tree, charge->parent);
	if (!cgroup || account_charge(&cgroup->account, charge) < 0)
		return account_charge(&tree->lost, charge);

	if (!cgroup->in_interval) {
		cgroup->in_interval = true;
		LL_PREPEND2(tree->in_interval, cgroup, next_in_interval);
	}
	return 0;
}

void tree_settle(struct tree *tree, uint64_t flushed_ns)
{
	struct cgroup *cgroup = tree->first_unsettled;

	for (; cgroup && cgroup->removed_ns <= flushed_ns; cgroup = cgroup->next_removed)
		account_settle(&cgroup->account);
	tree->first_unsettled = cgroup;
}

static void merge(struct account *sum, const struct account *a)
{
	(void)ledger_add(&sum->total, &a->total);
	(void)cpu_ledgers_add(&sum->own, &a->own);
}

/*
 * Its ancestors' totals have its counts already. The per-CPU counts move to the parent, and the
 * path remembers it for as long as the path is known. Without memory for these they are dropped.
 */
static void bequeath(struct cgroup *cgroup)
{
	struct cgroup *heir = cgroup->newer ?: cgroup->older;

	(void)cpu_ledgers_add(&cgroup->parent->account.own, &cgroup->account.own);

	if (heir && !heir->forgotten)
		heir->forgotten = calloc(1, sizeof(*heir->forgotten));
	if (!heir || !heir->forgotten)
		return;
	merge(heir->forgotten, &cgroup->account);
	if (cgroup->forgotten)
		merge(heir->forgotten, cgroup->forgotten);
}

static void forget(struct tree *tree, struct cgroup *cgroup)
{
	if (tree->observer.forgotten)
		tree->observer.forgotten(cgroup);
	if (cgroup->parent)
		DL_DELETE(cgroup->parent->children, cgroup);
	unlink_path(tree, cgroup);
	HASH_DELETE(by_id, tree->by_id, cgroup);
	cgroup_free(cgroup);
}

size_t tree_tick(struct tree *tree, uint64_t expired_ns)
{
	size_t n_before = tree->n_removed;
	struct cgroup *cgroup;

	account_close_interval(&tree->idle);
	account_close_interval(&tree->lost);
	for (cgroup = TAKE_PTR(tree->in_interval); cgroup; cgroup = cgroup->next_in_interval) {
		account_close_interval(&cgroup->account);
		cgroup->in_interval = false;
	}

	while ((cgroup = tree->first_removed) && cgroup != tree->first_unsettled &&
	       (cgroup->removed_ns < expired_ns || tree->n_removed > MAX_REMOVED_CGROUPS)) {
		tree->first_removed = cgroup->next_removed;
		tree->n_removed--;
		bequeath(cgroup);
		forget(tree, cgroup);
	}
	return n_before - tree->n_removed;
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
			if (cpu_ledgers_add(sum, &cgroup->account.own) < 0)
				return -ENOMEM;
		if (by_path && top->forgotten && cpu_ledgers_add(sum, &top->forgotten->own) < 0)
			return -ENOMEM;
	}
	return 0;
}

int tree_new(const struct tree_observer *observer, struct tree **ret)
{
	_cleanup_free_ struct tree *tree = calloc(1, sizeof(*tree));
	int r;

	if (!tree)
		return -ENOMEM;
	if (observer)
		tree->observer = *observer;

	r = insert(tree, NULL, ROOT_CGROUP_ID, "", &tree->root);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(tree);
	return 0;
}

void tree_free(struct tree *tree)
{
	if (!tree)
		return;

	for (struct cgroup *next, *cgroup = first_leaf(tree->root); cgroup; cgroup = next) {
		next = next_upwards(cgroup, tree->root);
		forget(tree, cgroup);
	}
	account_clear(&tree->idle);
	account_clear(&tree->lost);
	free(tree);
}
