/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/event/spec.h"

/* A name that event_list_parse() accepts. */
struct catalog_entry {
	const char *name;
	const char *const *aliases; /* Ends in NULL. */
	const char *category;       /* "hardware", "cache", "software", "pmu" or "pfm" */
	const char *pmu;            /* May be NULL, as may description. */
	const char *description;
	const struct event_spec *spec; /* What it parses to. Only catalog_foreach() sets this. */
};

typedef int (*catalog_visitor)(const struct catalog_entry *entry, void *userdata);

/*
 * Visits the entries whose name or alias matches: pattern is a glob if it has a wildcard, otherwise
 * a substring, in either letter case; NULL matches all. Stops at the visitor's first error.
 */
int catalog_foreach(struct pmu_registry *pmus, const char *pattern, catalog_visitor visit,
		    void *userdata);
