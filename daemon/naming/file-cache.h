/* SPDX-License-Identifier: MIT */
#pragma once

/* The cache of files and directories that list many containers. */

#include <sys/types.h>

#include "common/hash.h"
#include "daemon/naming/metadata.h"

/* A file or directory that lists many things, parsed once for as long as it stays the same. */
struct file_cache;

enum cache_type {
	CACHE_PODMAN,       /* A containers.json. */
	CACHE_KUBELET_LOGS, /* A directory of the kubelet's logs. */
	CACHE_NAMES,        /* Any directory. Each entry's id is a file's name. */
};

struct cache_entry {
	UT_hash_handle hh;
	struct metadata metadata;
	char id[];
};

struct cache_request {
	enum cache_type type;
	int root_fd;
	uid_t uid;
	const char *directory;
	const char *file;       /* Only for CACHE_PODMAN. A string that lives for ever. */
	uint64_t not_before_ns; /* What was checked since then is not checked again. */
};

/* *ret_entries is a uthash table, which is valid until the same file is asked for again. */
int file_cache_get(struct file_cache **cache, const struct cache_request *request,
		   struct cache_entry **ret_entries);
void file_cache_free(struct file_cache **cache);

struct cache_entry *cache_entry_find(struct cache_entry *entries, const char *id);
