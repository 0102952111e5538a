/* SPDX-License-Identifier: MIT */
#pragma once

/* A removed cgroup stays readable for KeepRemovedSec=, if there is room for it. Then it expires. */

#include "daemon/cgroup/tree.h"

/* Notes that all that ran before flushed_ns has been charged. No cgroup expires before that. */
void tree_settle(struct tree *tree, uint64_t flushed_ns);

/* Expires the removed cgroups whose time is up, and says how many. */
size_t tree_tick(struct tree *tree, uint64_t now, uint64_t retention_ns);

/* Expires a removed cgroup that has no children. */
void tree_expire(struct tree *tree, struct cgroup *cgroup);
