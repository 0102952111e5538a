/* SPDX-License-Identifier: MIT */
#pragma once

/* Lists of cgroups. */

#include "daemon/cgroup/tree.h"

/* A zeroed struct is an empty list. */
struct cgroup_list {
	size_t n, capacity;
	struct cgroup **items;
};

int cgroup_list_add(struct cgroup_list *list, struct cgroup *cgroup);
void cgroup_list_clear(struct cgroup_list *list);

/* Sorts the items from `first` on by path, and those of one path by age. */
void cgroup_list_sort(struct cgroup_list *list, size_t first);

/* Adds all that is below `top`, sorted by path. With by_path, only the newest of each path. */
int cgroup_list_add_below(struct cgroup_list *list, struct cgroup *top, bool by_path);
