/* SPDX-License-Identifier: MIT */
#pragma once

/* Which cgroups are delegated to which users. */

#include "daemon/cgroup/tree.h"

/* A directory further down is its ancestors' owner's. This bounds the cost of finding an owner. */
#define MAX_DELEGATION_DEPTH 32

struct id_entry {
	uint64_t key, id;
	UT_hash_handle hh;
};

/* Who owns the cgroups' directories. Set the first three, and zero the rest. */
struct delegations {
	struct tree *tree;
	int root_fd;
	const char *mount_point;

	/* Cgroups, by their id, that belong to a user who does not own the parent. */
	struct id_entry *delegated;

	uint64_t updated_ns; /* 0 until the first update, which opens inotify_fd. */
	int inotify_fd;
	struct id_entry *watches; /* Directories, by their watch descriptor. */
	size_t max_watches;       /* With more than this, those of removed cgroups are dropped. */
	uint64_t just_watched;    /* The id of the last, which spares its other children a call. */

	/* Cgroups to look at, by their id: now, and each second as their parent has no watch. */
	struct id_entry *changed, *polled;
	uint64_t next_poll_ns;
};

void delegations_clear(struct delegations *d);

/* The user who owns a cgroup's directory, or 0. An answer found since not_before_ns will do. */
uid_t delegations_get_uid(struct delegations *d, struct cgroup *cgroup, uint64_t not_before_ns);

/*
 * Brings d->delegated and each cgroup's `owner` up to date, unless that was done since
 * not_before_ns. A polled cgroup may be a second behind.
 */
int delegations_update(struct delegations *d, uint64_t not_before_ns);
