/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * From the TARGETs that a user typed to a selection. A name is pinned to its path at the start, so
 * that a container that stops, or a name that moves on, does not change what is being counted.
 */

#include "cli/cli.h"
#include "cli/selection.h"

/*
 * Splits a list at its commas, in place, and returns the names that are not empty, and then NULL.
 * "\," is a comma within a name.
 */
const char **targets_split(char *list);

/* Whether it is relative to the working directory, and so means nothing to the daemon. */
bool target_is_directory(const char *name);

/*
 * A name that the daemon does not know is tried as self, as pid:N, and as a regular expression.
 * With `lasting`, one that matches nothing yet is only a warning. Logs a failure.
 */
int targets_resolve(struct selection *s, struct cgperf *c, const char *const *names, bool lasting);

/* Adds one name if the daemon knows it, and returns whether it does. Logs any other failure. */
int targets_try(struct selection *s, struct cgperf *c, const char *name);

/* The options that narrow or add up a selection. */

/* clang-format off */
#define SELECTION_OPTIONS                                           \
	{ "namespace", required_argument, NULL, OPTION_NAMESPACE }, \
	{ "group-by", required_argument, NULL, OPTION_GROUP_BY }
/* clang-format on */
#define SELECTION_HELP                                                         \
	"      --namespace NS       Only the pods of a Kubernetes namespace\n" \
	"      --group-by WHAT      Add up by namespace, pod, image or container\n"

/* Returns whether the option is one of those. Exits on wrong usage. */
bool take_selection_option(struct selection *s, int option);

/* Why no cgroup is selected: appended to a buffer, or logged. */
void explain_empty_selection(const struct selection *s, struct buffer *out);
void warn_of_empty_selection(const struct selection *s);
