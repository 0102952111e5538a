/* SPDX-License-Identifier: MIT */

#include <utlist.h>

#include "common/escape.h"
#include "daemon/cgroup/tree.h"

#define PATH_BYTES_PER_PLACE 1024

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

int cgroup_set_names(struct cgroup *cgroup, const char *names, size_t size)
{
	char *copy;

	if (size == 0 || (size == cgroup->names_size && memcmp(names, cgroup->names, size) == 0))
		return false;

	copy = realloc(cgroup->names, size);
	if (!copy)
		return -ENOMEM;
	cgroup->names = memcpy(copy, names, size);
	cgroup->names_size = size;
	return true;
}

struct cgroup *cgroup_walk_past(const struct cgroup *cgroup, const struct cgroup *top)
{
	while (cgroup != top && !cgroup->next)
		cgroup = cgroup->parent;
	return cgroup == top ? NULL : cgroup->next;
}

struct cgroup *cgroup_walk(const struct cgroup *cgroup, const struct cgroup *top)
{
	return cgroup->children ?: cgroup_walk_past(cgroup, top);
}

static int compare_siblings(const struct cgroup *a, const struct cgroup *b)
{
	return strcmp(a->path, b->path) ?: (a->id > b->id) - (a->id < b->id);
}

void cgroup_sort_children(struct cgroup *cgroup)
{
	if (!cgroup->children_sorted)
		DL_SORT(cgroup->children, compare_siblings);
	cgroup->children_sorted = true;
}

static void cgroup_free(struct cgroup *cgroup)
{
	if (cgroup->forgotten)
		account_clear(cgroup->forgotten);
	free(cgroup->forgotten);
	account_clear(&cgroup->account);
	free(cgroup->names);
	free(cgroup);
}
DEFINE_CLEANUP(struct cgroup *, cgroup_free)

static struct cgroup *cgroup_new(const struct cgroup_birth *birth, bool tracked)
{
	_cleanup_(buffer_clear) struct buffer path = { 0 };
	struct cgroup *cgroup, *parent = birth->parent;

	if (tracked && parent && parent->parent)
		buffer_puts(&path, parent->path);
	buffer_putc(&path, '/');
	name_escape(&path, birth->name);

	cgroup = path.failed ? NULL : calloc(1, sizeof(*cgroup) + path.size + 1);
	if (!cgroup)
		return NULL;
	cgroup->id = birth->id;
	cgroup->parent = parent;
	cgroup->creator = cgroup->owner = birth->creator;
	cgroup->tracked = tracked;
	cgroup->account.parent = parent ? &parent->account : NULL;
	memcpy(cgroup->path, path.data, path.size);
	return cgroup;
}

/* Paths grow with depth, so a long one takes more than one place in the table. */
static size_t places_below(const struct cgroup *parent)
{
	return parent ? 1 + strlen(parent->path) / PATH_BYTES_PER_PLACE : 0;
}

/* Ids grow with time. A late notice can bring an older cgroup after a scan brought a newer one. */
static int link_path(struct tree *tree, struct cgroup *cgroup)
{
	size_t length = strlen(cgroup->path);
	struct cgroup *newest;
	unsigned hash;

	HASH_VALUE(cgroup->path, length, hash);
	HASH_FIND_BYHASHVALUE(by_path, tree->by_path, cgroup->path, length, hash, newest);

	cgroup->older = newest;
	while (cgroup->older && cgroup->older->id > cgroup->id) {
		cgroup->newer = cgroup->older;
		cgroup->older = cgroup->older->older;
	}

	if (cgroup->newer) {
		cgroup->newer->older = cgroup;
	} else {
		HASH_ADD_KEYPTR_BYHASHVALUE(by_path, tree->by_path, cgroup->path, length, hash,
					    cgroup);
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

static int enter(struct tree *tree, struct cgroup *cgroup)
{
	int r = 0;

	if (cgroup->tracked) {
		r = quota_take(&tree->live, cgroup->creator, places_below(cgroup->parent));
		if (r < 0)
			return r;
		r = link_path(tree, cgroup);
	}

	if (r >= 0 && tree->observer.added)
		r = tree->observer.added(cgroup, tree->observer.userdata);

	if (r < 0 && cgroup->tracked) {
		unlink_path(tree, cgroup);
		quota_release(&tree->live, cgroup->creator, places_below(cgroup->parent));
	}
	return r;
}

int tree_insert(struct tree *tree, const struct cgroup_birth *birth, bool tracked,
		struct cgroup **ret)
{
	_cleanup_(cgroup_freep) struct cgroup *cgroup = cgroup_new(birth, tracked);
	int r;

	if (!cgroup)
		return -ENOMEM;

	HASH_ADD(by_id, tree->by_id, id, sizeof(cgroup->id), cgroup);
	if (!HASH_WAS_ADDED(by_id, cgroup))
		return -ENOMEM;

	r = enter(tree, cgroup);
	if (r < 0) {
		HASH_DELETE(by_id, tree->by_id, cgroup);
		return r;
	}

	if (cgroup->parent) {
		DL_APPEND(cgroup->parent->children, cgroup);
		cgroup->parent->children_sorted = false;
	}
	*(tracked ? &tree->n_live : &tree->n_untracked) += 1;
	if (ret)
		*ret = cgroup;
	cgroup = NULL;
	return 0;
}

int tree_add(struct tree *tree, const struct cgroup_birth *birth, uint64_t now, struct cgroup **ret)
{
	struct cgroup *cgroup = tree_find(tree, birth->id), *parent = birth->parent;

	if (!cgroup) {
		bool tracked = parent->tracked &&
			       quota_has_room(&tree->live, birth->creator, places_below(parent));
		int r = parent->removed ? -ENOENT : tree_insert(tree, birth, tracked, &cgroup);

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
	if (cgroup->tracked) {
		size_t places = places_below(cgroup->parent);

		quota_release(&tree->live, cgroup->creator, places);
		cgroup->retained = quota_has_room(&tree->retained, cgroup->creator, places) &&
				   quota_take(&tree->retained, cgroup->creator, places) >= 0;
		tree->n_live--;
		tree->n_removed++;
	} else {
		tree->n_untracked--;
	}

	cgroup->removed = true;
	cgroup->removed_ns = now;
	tree->n_unretained += !cgroup->retained;
	DL_APPEND2(tree->removed, cgroup, prev_removed, next_removed);
	if (!tree->first_unsettled)
		tree->first_unsettled = cgroup;

	if (tree->observer.removed)
		tree->observer.removed(cgroup, tree->observer.userdata);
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

static void merge(struct account *sum, const struct account *a)
{
	(void)ledger_add(&sum->total, &a->total);
	(void)cpu_table_merge(&sum->own, &a->own);
}

/*
 * Its ancestors' totals have its counts already. The per-CPU counts move to the parent, and the
 * path remembers it for as long as the path is known. Without memory for these they are dropped.
 */
static void bequeath(struct cgroup *cgroup)
{
	struct cgroup *heir = cgroup->newer ?: cgroup->older;

	(void)cpu_table_merge(&cgroup->parent->account.own, &cgroup->account.own);

	if (heir && !heir->forgotten)
		heir->forgotten = calloc(1, sizeof(*heir->forgotten));
	if (!heir || !heir->forgotten)
		return;
	merge(heir->forgotten, &cgroup->account);
	if (cgroup->forgotten)
		merge(heir->forgotten, cgroup->forgotten);
}

static void destroy(struct tree *tree, struct cgroup *cgroup)
{
	if (cgroup->retained || (cgroup->tracked && !cgroup->removed))
		quota_release(cgroup->removed ? &tree->retained : &tree->live, cgroup->creator,
			      places_below(cgroup->parent));
	if (cgroup->parent)
		DL_DELETE(cgroup->parent->children, cgroup);
	unlink_path(tree, cgroup);
	HASH_DELETE(by_id, tree->by_id, cgroup);
	cgroup_free(cgroup);
}

void tree_expire(struct tree *tree, struct cgroup *cgroup)
{
	if (tree->observer.expired)
		tree->observer.expired(cgroup, tree->observer.userdata);

	if (cgroup->in_interval)
		LL_DELETE2(tree->in_interval, cgroup, next_in_interval);
	if (tree->first_unsettled == cgroup)
		tree->first_unsettled = cgroup->next_removed;
	DL_DELETE2(tree->removed, cgroup, prev_removed, next_removed);
	tree->n_removed -= cgroup->tracked;
	tree->n_unretained -= !cgroup->retained;

	bequeath(cgroup);
	destroy(tree, cgroup);
}

void tree_set_limit(struct tree *tree, size_t limit)
{
	tree->live.limit = tree->retained.limit = limit;
}

int tree_new(struct tree **ret)
{
	const struct cgroup_birth root = { .id = ROOT_CGROUP_ID, .name = "" };
	_cleanup_free_ struct tree *tree = calloc(1, sizeof(*tree));
	int r = tree ? tree_insert(tree, &root, true, &tree->root) : -ENOMEM;

	if (r < 0)
		return r;

	tree_set_limit(tree, SIZE_MAX / 2);
	*ret = TAKE_PTR(tree);
	return 0;
}

void tree_free(struct tree *tree)
{
	if (!tree)
		return;

	for (struct cgroup *next, *cgroup = first_leaf(tree->root); cgroup; cgroup = next) {
		next = next_upwards(cgroup, tree->root);
		if (tree->observer.expired)
			tree->observer.expired(cgroup, tree->observer.userdata);
		destroy(tree, cgroup);
	}
	account_clear(&tree->idle);
	account_clear(&tree->lost);
	free(tree);
}
