/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/cgroup/tree.h"
#include "daemon/container/identity.h"

/*
 * The part of the tree that a client may know of. Counters are a side channel, so for any user but
 * 0 that is the subtrees whose top directory is the user's, and the rest looks as if it did not
 * exist.
 */
struct view {
	struct tree *tree;
	int root_fd;
	const char *mount_point;
	uid_t uid;
};

/* The highest cgroup, at or above this one, that the client may see. NULL if there is none. */
struct cgroup *view_top_of(const struct view *view, struct cgroup *cgroup);

/* The next such top after `previous`, which starts as NULL. One that is a second new may be missed.
 */
struct cgroup *view_next_top(const struct view *view, struct cgroup *previous);

#define VIEW_FOREACH_TOP(top, view) \
	for (struct cgroup *top = view_next_top(view, NULL); top; top = view_next_top(view, top))

enum audience view_audience(const struct view *view);

/* Whether all that had its path before may be added to it. They may have been another user's. */
bool view_allows_by_path(const struct view *view, struct cgroup *cgroup);
