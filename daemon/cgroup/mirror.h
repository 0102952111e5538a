/* SPDX-License-Identifier: MIT */
#pragma once

/* Keeps the tree in step with the kernel's cgroups. */

#include "bpf/journal.h"
#include "daemon/budget.h"
#include "daemon/cgroup/tree.h"

/* A zeroed struct is closed. */
struct mirror {
	struct tree *tree;
	int root_fd;
	char *root; /* Where cgroup2 is mounted. */

	bool want_scan;
	uint64_t lost_notices, n_rescans;
	struct budget scans, listings;
};

/* `root` may be NULL, to find the mount. Logs why it failed. */
int mirror_open(struct mirror *m, struct tree *tree, const char *root);
void mirror_close(struct mirror *m);

/* For a notice of a cgroup's creation or removal. `name` may be NULL. */
void mirror_take_notice(struct mirror *m, const struct notice *notice, const char *name);

/* Scans the file system at first, and again if notices have been lost or made no sense. */
void mirror_repair(struct mirror *m, uint64_t lost_notices);

/* Looks for the names that notices did not bring. Those of users' cgroups may have to wait. */
void mirror_find_names(struct mirror *m);
