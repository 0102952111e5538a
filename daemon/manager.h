/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/config/config.h"

/* Counts and serves until SIGTERM or SIGINT; SIGHUP reloads. Logs why it failed. */
int manager_run(const struct config_source *source, struct pmu_registry *pmus,
		const struct config *config, const char *socket_path);
