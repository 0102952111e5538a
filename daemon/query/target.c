/* SPDX-License-Identifier: MIT */

#include "daemon/query/target.h"
#include "common/escape.h"

#define USUAL_MOUNT_POINT "/sys/fs/cgroup"

int cgroup_list_add_below(struct cgroup_list *list, struct cgroup *top, bool by_path)
{
	size_t first = list->n;
	bool in_order = true;

	for (; top; top = by_path ? top->older : NULL)
		SUBTREE_FOREACH(cgroup, top) {
			cgroup_sort_children(cgroup);
			if (cgroup == top || !cgroup->tracked || (by_path && cgroup->newer))
				continue;
			if (cgroup_list_add(list, cgroup) < 0)
				return -ENOMEM;

			/* The children of two cgroups that have had one path belong together. */
			in_order &= !cgroup->parent->newer;
		}

	if (!in_order)
		cgroup_list_sort(list, first);
	return 0;
}

/* Gives a path one slash before each name, and no other. */
static void normalize(struct buffer *out, const char *path)
{
	while (*(path += strspn(path, "/"))) {
		size_t length = strcspn(path, "/");

		if (length != 1 || path[0] != '.') {
			buffer_putc(out, '/');
			buffer_append(out, path, length);
		}
		path += length;
	}
	if (out->size == 0)
		buffer_putc(out, '/');
}

/* A hidden cgroup must not even shadow another meaning of the target. */
static struct cgroup *find_visible(const struct view *view, const char *path)
{
	struct cgroup *cgroup = tree_find_path(view->tree, path);

	return cgroup && view_top_of(view, cgroup) ? cgroup : NULL;
}

static struct cgroup *find_below(const struct view *view, const char *path, const char *mount_point)
{
	const char *rest = startswith(path, mount_point);

	return rest ? find_visible(view, *rest ? rest : "/") : NULL;
}

static int find_path(const struct view *view, const char *target, struct cgroup **ret)
{
	_cleanup_(buffer_clear) struct buffer path = { 0 }, escaped = { 0 };
	struct cgroup *cgroup = NULL;

	normalize(&path, target);
	if (!path.failed)
		name_escape(&escaped, path.data);
	if (path.failed || escaped.failed)
		return -ENOMEM;

	/* As a reading spells it, or failing that as the file system does. */
	for (int raw = 0; raw <= 1 && !cgroup; raw++) {
		const char *spelling = raw ? escaped.data : path.data;

		cgroup = find_visible(view, spelling);
		if (!cgroup && target[0] == '/')
			cgroup = find_below(view, spelling, view->delegations->mount_point)
					 ?: find_below(view, spelling, USUAL_MOUNT_POINT);
	}
	*ret = cgroup;
	return 0;
}

static bool is_prefix(enum identity_match match)
{
	return match == MATCH_PREFIX || match == MATCH_TENANT_PREFIX;
}

/*
 * The best kind of match wins, and among those a live cgroup. Of removed cgroups that bore one name
 * in turn, the latest is meant.
 */
static int consider(const struct view *view, struct cgroup *cgroup, const char *target,
		    struct cgroup_list *matches, unsigned *best)
{
	enum identity_match match =
		cgroup->tracked && !cgroup->newer
			? identity_match(cgroup->identity, view_audience(view), target)
			: MATCH_NONE;
	unsigned score = 2 * match + !cgroup->removed;

	if (match == MATCH_NONE || score < *best)
		return 0;

	if (score == *best && cgroup->removed && !is_prefix(match)) {
		if (cgroup->id > matches->items[0]->id)
			matches->items[0] = cgroup;
		return 0;
	}

	if (score > *best)
		matches->n = 0;
	*best = score;
	return cgroup_list_add(matches, cgroup);
}

int target_resolve(const struct view *view, const char *target, struct cgroup_list *matches)
{
	_cleanup_(cgroup_list_clear) struct cgroup_list tops = { 0 };
	struct cgroup *found;
	unsigned best = 0;
	int r;

	if (target[0] == '\0')
		return 0;

	r = find_path(view, target, &found);
	if (r < 0)
		return r;
	if (found)
		return cgroup_list_add(matches, found);
	if (target[0] == '/')
		return 0;

	r = view_list_tops(view, &tops);
	if (r < 0)
		return r;
	for (size_t i = 0; i < tops.n; i++)
		SUBTREE_FOREACH(cgroup, tops.items[i])
			if (consider(view, cgroup, target, matches, &best) < 0)
				return -ENOMEM;
	return 0;
}

bool target_may_be_untracked(const struct view *view, const char *target,
			     const struct cgroup *found)
{
	struct cgroup *by_path = NULL;
	struct cgperf_cgroup entry;
	const char *id;

	if (!found->removed)
		return false;

	/* Only a name that is not part of the path can come back with another path. */
	identity_describe(found->identity, view_audience(view), &entry);
	id = entry.container ? entry.container->id : entry.pod ? entry.pod->uid : NULL;
	(void)find_path(view, target, &by_path);
	return tree_may_have_successor(view->tree, found,
				       id && !by_path && !startswith(id, target));
}
