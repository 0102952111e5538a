/* SPDX-License-Identifier: MIT */
#pragma once

/* Containers that cannot be read by name, and what an administrator can do about it. */

#include "common/util.h"

enum hint_kind {
	HINT_NONE,
	HINT_DOCKER, /* This and the next four: the runtime's files were not found. */
	HINT_PODMAN,
	HINT_CONTAINERD,
	HINT_CRIO,
	HINT_CRI,
	HINT_CGROUP_DRIVERS,
	HINT_SANDBOXED,
	N_HINT_KINDS,
};

/* Part of a container. A zeroed struct has HINT_NONE. */
struct hint_entry {
	struct hint_entry *prev, *next;
	const char *path;
	enum hint_kind kind;
};

/* A zeroed struct is empty. */
struct hints {
	struct {
		struct hint_entry *entries;
		uint64_t count, next_log_ns;
	} kinds[N_HINT_KINDS];
};

struct naming_hint {
	const char *runtime;
	uint64_t count;
	const char *example; /* A cgroup's path. */
	const char *hint;
};

/* The kind for a container of this runtime whose files were not found. */
enum hint_kind hint_kind_for_nameless(const char *runtime);

/* Logs the first of each kind. The path is borrowed until the entry is set to HINT_NONE. */
void hints_set(struct hints *hints, struct hint_entry *entry, enum hint_kind kind,
	       const char *path);

/* One for each kind that has containers. Returns how many. */
size_t hints_get(const struct hints *hints, struct naming_hint ret[static N_HINT_KINDS]);
