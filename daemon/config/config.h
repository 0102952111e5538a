/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/container/roots.h"
#include "daemon/event/spec.h"

#define DEFAULT_CONFIG_PATH "/etc/cgperf/cgperfd.conf"
#define DEFAULT_EVENTS "{cycles,instructions},cache-misses,cpu-clock,context-switches,page-faults"

/* The settings in force. */
struct config {
	/* [Counters] */
	struct event_list events; /* Empty after a bare Events=: only clients ask for any. */
	char *events_text;        /* What they were parsed from, one list on each line. */
	bool default_events; /* Nobody named them, so those that the machine lacks are left out. */
	struct cpuset excluded_cpus; /* ExcludeCPUs=, with "isolated" resolved. */

	/* [Cgroups] */
	char *cgroup_root;     /* Root=. NULL: find the mount. */
	uint64_t retention_ns; /* KeepRemovedSec= */
	unsigned max_cgroups;  /* MaxCgroups= */

	/* [Containers] */
	struct container_roots containers;
};

/* What the command line said. */
struct config_source {
	const char *path; /* --config, which must exist. NULL: the default file, if there is one. */
	const char *const *events; /* Each -e, ending in NULL. NULL: there was none. */
	const char *sysfs;
};

/* On failure *ret_message is one line that names the file, the line and the fault. */
int config_load(const struct config_source *source, struct pmu_registry *pmus, struct config **ret,
		char **ret_message);
void config_free(struct config *config);
DEFINE_CLEANUP(struct config *, config_free)

/* Prints the settings as a file that would load to the same. */
void config_dump(const struct config *config, FILE *file);
