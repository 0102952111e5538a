/* SPDX-License-Identifier: MIT */
#pragma once

#include "cgperf.h"
#include "exporter/query.h"

/* Decides which cgroups and events a scrape shows. */

enum kind {
	KIND_ROOT,
	KIND_CONTAINER,
	KIND_POD,
	KIND_UNIT,
	KIND_CGROUP,
	KIND_INVALID,
};

const char *kind_name(enum kind kind);
enum kind kind_from_name(const char *name);

/* A list of POSIX extended regular expressions. NULL is the empty list. */
struct pattern;

int pattern_add(struct pattern **list, const char *regex, char **ret_message);

/* A zeroed struct is the default selection. */
struct selection {
	bool no_defaults;
	struct pattern *cgroup_include, *cgroup_exclude, *event_include, *event_exclude;
};

void selection_clear(struct selection *selection);

struct selected {
	const struct cgperf_cgroup *cgroup;
	enum kind kind;
	bool nested; /* Counted already in a selected ancestor of the same kind. */
};

/* The result is in path_compare()'s order, has no path twice, borrows from reading, and is for
 * free(). */
int select_cgroups(const struct selection *selection, const struct query *query,
		   const struct cgperf_reading *reading, struct selected **ret, size_t *ret_n);

bool select_event(const struct selection *selection, const struct query *query, const char *name);
