/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/util.h"

/* The files that may describe a container. */
enum source {
	SOURCE_DOCKER = 1 << 0,
	SOURCE_PODMAN = 1 << 1,
	SOURCE_CONTAINERD = 1 << 2,
	SOURCE_CRIO = 1 << 3,
	SOURCE_KUBELET = 1 << 4,
};

enum form_flags {
	FORM_POD = 1 << 0,          /* A group of containers. */
	FORM_NEEDS_FILES = 1 << 1,  /* The path alone does not prove that this is a container. */
	FORM_IN_NAMESPACE = 1 << 2, /* The parent is named after a containerd namespace. */
	FORM_RANDOM_ID = 1 << 3,    /* It has a name, yet a prefix of its id is a target too. */
};

/*
 * One way in which a runtime names its cgroups. In a pattern `*` is any text, and these are
 * captured, to be used as $1 and $2 in a template:
 *
 *   %h  64 hex digits
 *   %u  a UUID, with dashes, underscores or nothing between its parts
 *   %b  64 bits in upper-case base 32, as in Slurm's unique job ids
 *   %d  decimal digits
 *   %s  any text
 *   %e  any text, in systemd's escaping
 */
struct form {
	const char *runtime;
	const char *parent; /* A pattern for the parent's name, or NULL for any. */
	const char *cgroup; /* A pattern for the cgroup's own. */
	const char *id;     /* Templates. A name that is NULL has to come from files. */
	const char *name;
	unsigned int sources;
	unsigned int flags;
};

/* A lasting copy of a runtime's name, or NULL if no form has it. */
const char *form_find_runtime(const char *name);

struct recognition {
	const struct form *form;
	char *id, *name;
};

/*
 * path is as name_escape() writes it, and so are the strings in *ret, which the caller frees.
 * Returns 1 if the path has a known form, and 0 if not.
 */
int form_recognize(const char *path, bool in_namespace, struct recognition *ret);
