/* SPDX-License-Identifier: MIT */
#pragma once

/* The events that this machine offers, for cgperf list. */

#include "daemon/event/entry.h"

/*
 * Visits the entries whose name or alias matches: pattern is a glob if it has a wildcard, otherwise
 * a substring, in either letter case; NULL matches all but tracepoints. Stops at the visitor's
 * first error.
 */
int catalog_foreach(struct pmu_registry *pmus, const char *pattern, catalog_visitor visit,
		    void *userdata);

bool catalog_name_matches(const char *name, const char *pattern);
