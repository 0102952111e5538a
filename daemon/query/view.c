/* SPDX-License-Identifier: MIT */

/* Which cgroups a client may see. */

#include "daemon/query/view.h"
#include "common/path.h"

int cgroup_list_add(struct cgroup_list *list, struct cgroup *cgroup)
{
	if (list->n == list->capacity &&
	    GROW_ZEROED(list->items, list->capacity, 2 * list->n + 8) < 0)
		return -ENOMEM;
	list->items[list->n++] = cgroup;
	return 0;
}

void cgroup_list_clear(struct cgroup_list *list)
{
	free(list->items);
	*list = (struct cgroup_list){ 0 };
}

static int compare_paths(const void *a_item, const void *b_item)
{
	const struct cgroup *a = *(const struct cgroup *const *)a_item;
	const struct cgroup *b = *(const struct cgroup *const *)b_item;

	return path_compare(a->path, b->path) ?: (a->id > b->id) - (a->id < b->id);
}

void cgroup_list_sort(struct cgroup_list *list, size_t first)
{
	if (list->n > first)
		qsort(list->items + first, list->n - first, sizeof(*list->items), compare_paths);
}

struct cgroup *view_top_of(const struct view *view, struct cgroup *cgroup)
{
	struct cgroup *line[MAX_DELEGATION_DEPTH + 1]; /* A ring, left with the highest ones. */
	size_t n = 0;

	if (view->privileged)
		return view->tree->root;

	for (; cgroup; cgroup = cgroup->parent)
		line[n++ % ARRAY_SIZE(line)] = cgroup;

	for (size_t depth = 0; depth < MIN(n, ARRAY_SIZE(line)); depth++) {
		cgroup = line[(n - 1 - depth) % ARRAY_SIZE(line)];
		if (delegations_get_uid(view->delegations, cgroup, view->start_ns) == view->uid)
			return cgroup;
	}
	return NULL;
}

int view_list_tops(const struct view *view, struct cgroup_list *tops)
{
	int r;

	if (view->privileged)
		return cgroup_list_add(tops, view->tree->root);

	r = delegations_update(view->delegations);
	if (r < 0)
		return r;

	/* An old answer is good enough to deny, but not to allow. */
	for (struct id_entry *entry = view->delegations->delegated; entry; entry = entry->hh.next) {
		struct cgroup *cgroup = tree_find(view->tree, entry->id);

		if (cgroup->owner == view->uid && view_top_of(view, cgroup) == cgroup &&
		    cgroup_list_add(tops, cgroup) < 0)
			return -ENOMEM;
	}
	cgroup_list_sort(tops, 0);
	return 0;
}

enum audience view_audience(const struct view *view)
{
	return view->privileged ? AUDIENCE_HOST : AUDIENCE_TENANT;
}

bool view_allows_by_path(const struct view *view, struct cgroup *cgroup)
{
	const struct cgroup *top = view_top_of(view, cgroup);

	return top && !top->older && !top->forgotten;
}
