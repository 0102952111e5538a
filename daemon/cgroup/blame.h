/* SPDX-License-Identifier: MIT */
#pragma once

/* Adds an item of waiting to the details of a cgroup and its ancestors. Makes no system call. */

#include "bpf/waits.h"
#include "daemon/cgroup/tree.h"

/* As in struct wait_item. */
struct blame {
	struct cgroup *waiter; /* From cgroup_for_waits(). */
	int64_t what;
	struct cgroup *culprit; /* Likewise, if `what` is an id. */
	uint64_t amount;
};

/* The nearest cgroup, at or above this one, that keeps details. */
struct cgroup *cgroup_for_waits(struct cgroup *cgroup);

/*
 * For two of those: the highest cgroup at or above the culprit that does not contain the waiter.
 * NULL if the culprit itself does.
 */
struct cgroup *cgroup_branch(struct cgroup *culprit, const struct cgroup *waiter);

int blame_book(const struct blame *blame, uint64_t now_ns);
