/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/container/identity.h"
#include "daemon/query/delegations.h"

/* A zeroed struct is an empty list. */
struct cgroup_list {
	size_t n, capacity;
	struct cgroup **items;
};

int cgroup_list_add(struct cgroup_list *list, struct cgroup *cgroup);
void cgroup_list_clear(struct cgroup_list *list);

/* Sorts the items from `first` on by path, and those of one path by age. */
void cgroup_list_sort(struct cgroup_list *list, size_t first);

/*
 * The part of the tree that a client may know of, during one call. Counters are a side channel, so
 * without privilege that is the subtrees whose top directory is the user's, and the rest looks as
 * if it did not exist.
 */
struct view {
	struct tree *tree;
	struct delegations *delegations;
	bool privileged;
	uid_t uid;
	uint64_t start_ns; /* An owner that was found before this is not trusted. */
};

/* The highest cgroup, at or above this one, that the client may see. NULL if there is none. */
struct cgroup *view_top_of(const struct view *view, struct cgroup *cgroup);

/* Adds all such tops to an empty list, sorted by path. */
int view_list_tops(const struct view *view, struct cgroup_list *tops);

enum audience view_audience(const struct view *view);

/* Whether all that had its path before may be added to it. They may have been another user's. */
bool view_allows_by_path(const struct view *view, struct cgroup *cgroup);
