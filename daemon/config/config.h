/* SPDX-License-Identifier: MIT */
#pragma once

/* Loads the configuration. */

#include "daemon/config/settings.h"

#define DEFAULT_CONFIG_PATH "/etc/cgperf/cgperfd.conf"
#define METRICS_DIRECTORY "/etc/cgperf/metrics.d"

/* What the command line said. */
struct config_source {
	const char *path; /* --config, which must exist. NULL: the default file, if there is one. */
	const char *const *events; /* Each -e, ending in NULL. NULL: there was none. */
	const char *sysfs;
	const char *metrics_directory; /* NULL: the usual one. */
	bool check; /* --check: refuse a likely misspelling, and warn of what cannot be counted. */
};

/* On failure *ret_message is one line that names the file, the line and the fault. */
int config_load(const struct config_source *source, struct pmu_registry *pmus, struct config **ret,
		char **ret_message);
