/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/hash.h"
#include "common/quota.h"
#include "daemon/accounting/batch.h"
#include "daemon/accounting/loss.h"

#define ROOT_CGROUP_ID 1

struct identity;

struct cgroup {
	uint64_t id;
	struct cgroup *parent;
	struct cgroup *children, *prev, *next;
	bool children_sorted;
	uid_t creator;

	/*
	 * Only a tracked cgroup can be read. The others have no identity, and "/NAME" as their
	 * path, or "/" while the name is unknown. One that is pending waits for its own or an
	 * ancestor's name, and has its own counts meanwhile. One that is neither came when the
	 * table was full, and passes its counts to the nearest ancestor that is either.
	 */
	bool tracked, pending;
	unsigned places; /* What it takes of the table. */
	char *path;      /* As name_escape() writes it. */
	struct identity *identity;
	char *names; /* What namer.c keeps for the next daemon, or NULL. */
	size_t names_size;
	struct account account;

	/* The cgroups that have had this path. Only the newest is in the tree's by_path. */
	struct cgroup *older, *newer;
	struct account *forgotten; /* The sum of those that have expired, or NULL. */
	uint64_t first_id;         /* Of the first of them. */

	bool removed;
	bool retained; /* Removed, and there was room to keep it for its whole time. */
	uint64_t removed_ns;
	struct cgroup *prev_queued, *next_queued; /* Among the tree's removed or pending ones. */

	uid_t owner; /* Of its directory, when last looked at. */
	uint64_t owner_ns;
	bool owner_watched; /* A chown of it will be noticed. */

	unsigned scan; /* The last scan that saw it. */
	bool seen_as_leaf;
	UT_hash_handle by_id, by_path;
};

struct cgroup_birth {
	uint64_t id;
	struct cgroup *parent;
	uid_t creator;
	const char *name; /* Raw bytes. Empty if unknown. */
};

/* How a cgroup enters the tree. The numbers are part of the saved state. */
enum admission {
	ADMIT_UNTRACKED,
	ADMIT_TRACKED,
	ADMIT_PENDING,
};

/* Told of each change after it is made, but of a cgroup's end before. */
struct tree_observer {
	void (*added)(struct cgroup *cgroup, void *userdata);
	void (*promoted)(struct cgroup *cgroup, void *userdata); /* From pending to tracked. */
	void (*removed)(struct cgroup *cgroup, void *userdata);
	void (*expired)(struct cgroup *cgroup, void *userdata);
	void (*lost)(enum loss loss, uint64_t since_ns, void *userdata);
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

	/* The live ones that are pending, oldest first: those that users made, and root's. */
	struct cgroup *pending[2];

	uint64_t losses[N_LOSSES];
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

/* Adding a known id does nothing. Below a removed cgroup it is removed too. ret may be NULL. */
int tree_add(struct tree *tree, const struct cgroup_birth *birth, uint64_t now,
	     struct cgroup **ret);

/* Marks it and all below it as removed. They keep their counts and can still be charged. */
void tree_remove(struct tree *tree, struct cgroup *top, uint64_t now);

/* Tracks a pending cgroup whose name and path are known, if the table has room for the path. */
int tree_promote(struct tree *tree, struct cgroup *cgroup, uint64_t now);

/* The steps that the functions above and tree_tick() decide on, for replaying them. */
int tree_insert(struct tree *tree, const struct cgroup_birth *birth, enum admission admission,
		struct cgroup **ret);
int tree_track(struct tree *tree, struct cgroup *cgroup);
void tree_expire(struct tree *tree, struct cgroup *cgroup);

/* Where an owner's counts go. An unknown owner's go to its parent, or failing that to `lost`. */
struct account *tree_account_of(struct tree *tree, uint64_t owner, uint64_t parent);

/* Notes that counts are missing, from any cgroup that has existed since since_ns. */
void tree_note_loss(struct tree *tree, enum loss loss, uint64_t since_ns);

/* To be called when all that ran before `flushed_ns` has been charged. */
void tree_settle(struct tree *tree, uint64_t flushed_ns);

/* Frees the removed cgroups whose time is up. Says how many. */
size_t tree_tick(struct tree *tree, uint64_t now, uint64_t retention_ns);

int tree_remap(struct tree *tree, const struct slot_map *map);

/* Works the totals out from the accounts' own counts, in a tree that has only those. */
int tree_sum_up(struct tree *tree);

/* Whether a live cgroup that cannot be read may have taken a removed one's path, or its name. */
bool tree_may_have_successor(const struct tree *tree, const struct cgroup *cgroup, bool by_name);

/* By name and then by age. It costs nothing until another child comes. */
void cgroup_sort_children(struct cgroup *cgroup);

/* The next cgroup of top's subtree, parents first, or NULL. */
struct cgroup *cgroup_walk(const struct cgroup *cgroup, const struct cgroup *top);

/* The same, but not below this cgroup. */
struct cgroup *cgroup_walk_past(const struct cgroup *cgroup, const struct cgroup *top);

/* The same walk, children first. */
struct cgroup *cgroup_first_leaf(struct cgroup *top);
struct cgroup *cgroup_walk_up(const struct cgroup *cgroup, const struct cgroup *top);

#define SUBTREE_FOREACH(cgroup, top) \
	for (__typeof__(&*(top)) cgroup = (top); cgroup; cgroup = cgroup_walk(cgroup, top))

/* Add the totals of a cgroup's subtree to *sum; with by_path, those of its predecessors too. */
int cgroup_sum(const struct cgroup *cgroup, bool by_path, struct ledger *sum);
int cgroup_sum_per_cpu(const struct cgroup *top, bool by_path, struct cpu_ledgers *sum);

uint64_t cgroup_sum_losses(const struct cgroup *cgroup, bool by_path);

/* For a cgroup that is not tracked. The name is raw bytes. */
int cgroup_set_name(struct cgroup *cgroup, const char *name);

/* The account that takes its counts: its own, or if the table had no room an ancestor's. */
static inline struct account *cgroup_account(struct cgroup *cgroup)
{
	return cgroup->tracked || cgroup->pending ? &cgroup->account : cgroup->account.parent;
}

/* Keeps a copy. Returns whether that differs from what it had. */
int cgroup_set_names(struct cgroup *cgroup, const char *names, size_t size);

/* The last part of the path. Empty for the root, and while the name is unknown. */
const char *cgroup_name(const struct cgroup *cgroup);
