/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/types.h>

#include "daemon/container/metadata.h"
#include "daemon/container/roots.h"

/* Knows where the runtimes keep one owner's files, and reads them. Belongs to one thread. */
struct finder;

struct question {
	uid_t owner; /* 0, or the user of a rootless runtime. */
	unsigned int sources;
	const char *id;                   /* NULL asks only whether the namespace exists. */
	const char *containerd_namespace; /* NULL: any. */
	uint64_t not_before_ns;           /* The files as they were before then will not do. */
};

enum outcome {
	FOUND_NOTHING,
	FOUND_PART, /* The container exists, but its runtime's own record was not there. */
	FOUND_ALL,
};

struct answer {
	enum outcome outcome;
	const char *runtime; /* NULL if the files do not tell. Lives for ever. */
	struct metadata metadata;
	char *complaint; /* About the first file that was there and could not be used. */
};

void answer_clear(struct answer *answer);

/* Touches no file. */
int finder_new(const struct container_roots *roots, uid_t owner, struct finder **ret);
void finder_free(struct finder *finder);

/* May block for any length of time. The answer starts out zeroed. */
void finder_ask(struct finder *finder, const struct question *question, struct answer *answer);
