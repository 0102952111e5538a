/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The cgroups that a measurement is about. They are pinned to their paths at its start, so that a
 * container that stops, or a name that moves on, does not change what is being counted.
 */

#include "cgperf.h"
#include "common/util.h"

struct targets {
	char **paths; /* Once each, in the order asked for. Ends in NULL. */
	size_t n_paths;
	bool has_root;
	bool matched; /* Some came from a regular expression. */
};

void targets_clear(struct targets *t);

/*
 * Splits a list at its commas, in place, and returns the names that are not empty, and then NULL.
 * "\," is a comma within a name.
 */
const char **targets_split(char *list);

/*
 * A name that the daemon does not know is tried as a regular expression for whole paths. With
 * `recursive`, paths below other paths are dropped. Logs a failure.
 */
int targets_resolve(struct targets *t, struct cgperf *c, const char *const *names, bool recursive);

/* Adds one name if the daemon knows it, and returns whether it does. Logs any other failure. */
int targets_try(struct targets *t, struct cgperf *c, const char *name);
