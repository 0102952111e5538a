/* SPDX-License-Identifier: MIT */
#pragma once

/* What a client's target means. */

#include "daemon/query/view.h"

/*
 * Adds the cgroups that a target may mean to an empty list: none if it is unknown, and several if
 * it is ambiguous. A path may have the mount point in front.
 */
int target_resolve(const struct view *view, const char *target, struct cgroup_list *matches);

/* Appends a target that means only this cgroup: its name in Kubernetes, or else its path. */
void target_put(const struct view *view, const struct cgroup *cgroup, struct buffer *out);

/* Whether the target found a removed cgroup, yet may mean a live one that is not tracked. */
bool target_may_be_untracked(const struct view *view, const char *target,
			     const struct cgroup *found);
