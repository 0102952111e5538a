/* SPDX-License-Identifier: MIT */
#pragma once

/* Applies a configuration to the running daemon, at its start and at each reload. */

#include "daemon/config/config.h"
#include "daemon/manager.h"

/* Logs why it failed, and then leaves the old settings. */
int configure(struct manager *m, const struct config *config);

/* Logs what is being counted, and where. */
void announce(struct manager *m);
