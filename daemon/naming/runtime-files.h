/* SPDX-License-Identifier: MIT */
#pragma once

/* Questions about one user's containers, and their answers. */

#include <sys/types.h>

#include "daemon/naming/metadata.h"
#include "daemon/naming/roots.h"

/* Knows where the runtimes keep one user's files, and reads them. Belongs to one thread. */
struct runtime_files;

struct question {
	uid_t uid; /* 0, or the user of a rootless runtime. */
	unsigned int files;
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
int runtime_files_new(const struct container_roots *roots, uid_t uid, struct runtime_files **ret);
void runtime_files_free(struct runtime_files *rf);

/* May block for any length of time. The answer starts out zeroed. */
void runtime_files_search(struct runtime_files *rf, const struct question *question,
			  struct answer *answer);
