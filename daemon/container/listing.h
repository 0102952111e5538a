/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/types.h>

#include "common/hash.h"
#include "daemon/container/metadata.h"

/* A file or directory that lists many things, parsed once for as long as it stays the same. */
struct listing;

enum listing_type {
	LISTING_PODMAN,       /* A containers.json. */
	LISTING_KUBELET_LOGS, /* A directory of the kubelet's logs. */
	LISTING_NAMES,        /* Any directory. Each entry's id is a file's name. */
};

struct listing_entry {
	UT_hash_handle hh;
	struct metadata metadata;
	char id[];
};

struct listing_request {
	enum listing_type type;
	int root_fd;
	uid_t owner;
	const char *directory;
	const char *file;       /* Only for LISTING_PODMAN. A string that lives for ever. */
	uint64_t not_before_ns; /* What was checked since then is not checked again. */
};

/* *ret_entries is a uthash table, which is valid until the same listing is asked for again. */
int listing_get(struct listing **cache, const struct listing_request *request,
		struct listing_entry **ret_entries);
void listing_free_all(struct listing **cache);

struct listing_entry *listing_find(struct listing_entry *entries, const char *id);
