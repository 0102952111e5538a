/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/hash.h"
#include "daemon/cgroup/account.h"

#define ROOT_CGROUP_ID 1

/* Past this many, removed cgroups are forgotten before their time, oldest first. */
#define MAX_REMOVED_CGROUPS 65536U

struct identity;

struct cgroup {
	uint64_t id;
	struct cgroup *parent;
	struct cgroup *children, *prev, *next;
	struct identity *identity;
	struct account account;

	/* The cgroups that have had this path. Only the newest is in the tree's by_path. */
	struct cgroup *older, *newer;
	struct account *forgotten; /* The sum of those that have expired, or NULL. */

	bool removed;
	uint64_t removed_ns;
	struct cgroup *next_removed;

	bool in_interval; /* Has been charged since the last interval closed. */
	struct cgroup *next_in_interval;

	unsigned scan; /* The last scan that saw it. */
	UT_hash_handle by_id, by_path;
	char path[]; /* As name_escape() writes it. */
};

/* Called after a cgroup is added, after it is marked as removed, and before it is freed. */
struct tree_observer {
	int (*added)(struct cgroup *cgroup, void *userdata);
	void (*removed)(struct cgroup *cgroup);
	void (*forgotten)(struct cgroup *cgroup);
	void *userdata;
};

/* Every cgroup that exists or lately did, with its counts. Makes no system call. */
struct tree {
	struct cgroup *root;
	struct cgroup *by_id, *by_path;
	struct account idle, lost;
	size_t n_live, n_removed;

	/* A queue in the order of removal, so children come before their parents. */
	struct cgroup *first_removed, *last_removed, *first_unsettled;
	struct cgroup *in_interval;
	struct tree_observer observer;
};

/* observer may be NULL. */
int tree_new(const struct tree_observer *observer, struct tree **ret);
void tree_free(struct tree *tree);
DEFINE_CLEANUP(struct tree *, tree_free)

struct cgroup *tree_find(const struct tree *tree, uint64_t id);

/* The newest cgroup that has had this path. */
struct cgroup *tree_find_path(const struct tree *tree, const char *path);

/* name is raw bytes. Adding a known id does nothing. -ENOENT: the parent has been removed. */
int tree_add(struct tree *tree, struct cgroup *parent, uint64_t id, const char *name, uint64_t now,
	     struct cgroup **ret);

/* Marks it and all below it as removed. They keep their counts and can still be charged. */
void tree_remove(struct tree *tree, struct cgroup *cgroup, uint64_t now);

/* A charge to an unknown owner goes to its parent, or failing that to `lost`. */
int tree_charge(struct tree *tree, struct charge *charge);

/* To be called when all that ran before `flushed_ns` has been charged. */
void tree_settle(struct tree *tree, uint64_t flushed_ns);

/* Ends the scaling interval, and frees the cgroups removed before `expired_ns`. Says how many. */
size_t tree_tick(struct tree *tree, uint64_t expired_ns);

void tree_reset_slot(struct tree *tree, unsigned slot);

/* The next cgroup of top's subtree, parents first, or NULL. */
struct cgroup *cgroup_walk(const struct cgroup *cgroup, const struct cgroup *top);

#define SUBTREE_FOREACH(cgroup, top) \
	for (__typeof__(&*(top)) cgroup = (top); cgroup; cgroup = cgroup_walk(cgroup, top))

/* Add the totals of a cgroup's subtree to *sum; with by_path, those of its predecessors too. */
int cgroup_sum(const struct cgroup *cgroup, bool by_path, struct ledger *sum);
int cgroup_sum_per_cpu(const struct cgroup *top, bool by_path, struct cpu_ledgers *sum);

/* The last part of the path. */
const char *cgroup_name(const struct cgroup *cgroup);
