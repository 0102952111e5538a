/* SPDX-License-Identifier: MIT */
#pragma once

/* Comparing cgroup paths. */

#include "common/util.h"

/* Like strcmp(), but a slash sorts before everything else, so that a subtree stays together. */
int path_compare(const char *a, const char *b);

/* Whether the path is a descendant of top, which is not "/". */
static inline bool path_is_below(const char *path, const char *top)
{
	const char *rest = startswith(path, top);

	return rest && *rest == '/';
}
