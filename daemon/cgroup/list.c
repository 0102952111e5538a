/* SPDX-License-Identifier: MIT */

/* Collects cgroups in an array, and puts them in the order of their paths. */

#include "daemon/cgroup/list.h"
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
	if (list->n > first + 1)
		qsort(list->items + first, list->n - first, sizeof(*list->items), compare_paths);
}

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
