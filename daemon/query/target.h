/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/query/view.h"

/* Adds all that is below `top`, sorted by path. With by_path, only the newest of each path. */
int cgroup_list_add_below(struct cgroup_list *list, struct cgroup *top, bool by_path);

/*
 * Adds the cgroups that a target may mean to an empty list: none if it is unknown, and several if
 * it is ambiguous. A path may have the mount point in front.
 */
int target_resolve(const struct view *view, const char *target, struct cgroup_list *matches);

/* Whether the target found a removed cgroup, yet may mean a live one that is not tracked. */
bool target_may_be_untracked(const struct view *view, const char *target,
			     const struct cgroup *found);
