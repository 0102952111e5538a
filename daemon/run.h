/* SPDX-License-Identifier: MIT */
#pragma once

/* The daemon's life: it starts or resumes, reloads on SIGHUP, and stops on SIGTERM or SIGINT. */

#include "daemon/config/config.h"

/* Logs why it failed. */
int run_daemon(const struct config_source *source, struct pmu_registry *pmus,
	       const struct config *config, const char *socket_path);
