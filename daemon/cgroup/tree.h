/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/hash.h"
#include "common/quota.h"
#include "daemon/cgroup/account.h"

#define ROOT_CGROUP_ID 1

struct identity;

struct cgroup {
	uint64_t id;
	struct cgroup *parent;
	struct cgroup *children, *prev, *next;
	bool children_sorted;
	uid_t creator;

	/*
	 * One that came when the table was full, and all below it, only pass their counts to the
	 * nearest tracked ancestor. They have no account and no identity, and "/NAME" as their
	 * path.
	 */
	bool tracked;
	struct identity *identity;
	char *names; /* What identity_save() last gave, or NULL. */
	size_t names_size;
	struct account account;

	/* The cgroups that have had this path. Only the newest is in the tree's by_path. */
	struct cgroup *older, *newer;
	struct account *forgotten; /* The sum of those that have expired, or NULL. */

	bool removed;
	bool retained; /* Removed, and there was room to keep it for its whole time. */
	uint64_t removed_ns;
	struct cgroup *prev_removed, *next_removed;

	bool in_interval; /* Has been charged since the last interval closed. */
	struct cgroup *next_in_interval;

	uid_t owner; /* Of its directory, when last looked at. */
	uint64_t owner_ns;
	bool owner_watched; /* A chown of it will be noticed. */

	unsigned scan; /* The last scan that saw it. */
	bool seen_as_leaf;
	UT_hash_handle by_id, by_path;
	char path[]; /* As name_escape() writes it. */
};

struct cgroup_birth {
	uint64_t id;
	struct cgroup *parent;
	uid_t creator;
	const char *name; /* Raw bytes. */
};

/* Told of each change after it is made, but of a cgroup's end before. */
struct tree_observer {
	int (*added)(struct cgroup *cgroup, void *userdata);
	void (*removed)(struct cgroup *cgroup, void *userdata);
	void (*expired)(struct cgroup *cgroup, void *userdata);
	void (*charged)(uint64_t owner, const struct charge *charge, void *userdata);
	void *userdata;
};

/* Every cgroup that exists or lately did, with its counts. Makes no system call. */
struct tree {
	struct cgroup *root;
	struct cgroup *by_id, *by_path;
	struct account idle, lost;
	size_t n_live, n_removed, n_untracked; /* The first two are of tracked cgroups. */
	struct quota live, retained;

	/* A queue in the order of removal, so children come before their parents. */
	struct cgroup *removed, *first_unsettled;
	size_t n_unretained;

	struct cgroup *in_interval;
	struct tree_observer observer;
};

int tree_new(struct tree **ret);
void tree_free(struct tree *tree);
DEFINE_CLEANUP(struct tree *, tree_free)

/* How many cgroups are tracked, and how many removed ones retained. Those it has already stay. */
void tree_set_limit(struct tree *tree, size_t limit);

struct cgroup *tree_find(const struct tree *tree, uint64_t id);

/* The newest cgroup that has had this path. */
struct cgroup *tree_find_path(const struct tree *tree, const char *path);

/* Adding a known id does nothing. -ENOENT: the parent has been removed. ret may be NULL. */
int tree_add(struct tree *tree, const struct cgroup_birth *birth, uint64_t now,
	     struct cgroup **ret);

/* Marks it and all below it as removed. They keep their counts and can still be charged. */
void tree_remove(struct tree *tree, struct cgroup *cgroup, uint64_t now);

/* The steps that tree_add() and tree_tick() decide on, for replaying them. */
int tree_insert(struct tree *tree, const struct cgroup_birth *birth, bool tracked,
		struct cgroup **ret);
void tree_expire(struct tree *tree, struct cgroup *cgroup);

/* A charge to an unknown owner goes to its parent, or failing that to `lost`. */
int tree_charge(struct tree *tree, struct charge *charge);

/* To be called when all that ran before `flushed_ns` has been charged. */
void tree_settle(struct tree *tree, uint64_t flushed_ns);

/* Ends the scaling interval, and frees the removed cgroups whose time is up. Says how many. */
size_t tree_tick(struct tree *tree, uint64_t now, uint64_t retention_ns);

void tree_reset_slot(struct tree *tree, unsigned slot);

/* By name and then by age. It costs nothing until another child comes. */
void cgroup_sort_children(struct cgroup *cgroup);

/* The next cgroup of top's subtree, parents first, or NULL. */
struct cgroup *cgroup_walk(const struct cgroup *cgroup, const struct cgroup *top);

/* The same, but not below this cgroup. */
struct cgroup *cgroup_walk_past(const struct cgroup *cgroup, const struct cgroup *top);

#define SUBTREE_FOREACH(cgroup, top) \
	for (__typeof__(&*(top)) cgroup = (top); cgroup; cgroup = cgroup_walk(cgroup, top))

/* Add the totals of a cgroup's subtree to *sum; with by_path, those of its predecessors too. */
int cgroup_sum(const struct cgroup *cgroup, bool by_path, struct ledger *sum);
int cgroup_sum_per_cpu(const struct cgroup *top, bool by_path, struct cpu_ledgers *sum);

/* Keeps a copy. Returns whether that differs from what it had. */
int cgroup_set_names(struct cgroup *cgroup, const char *names, size_t size);

/* The last part of the path. */
const char *cgroup_name(const struct cgroup *cgroup);
