/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/budget.h"
#include "daemon/config/config.h"
#include "daemon/state/state.h"

/* Keeps the tree in step with the kernel's cgroups, names them, and logs each change. */
struct tracker {
	struct tree *tree;
	struct namer *namer;
	struct state *state;
	int root_fd;
	char *root;
	uint64_t retention_ns;

	bool want_scan;
	struct budget scans, listings;
	uint64_t lost_notices, n_rescans;
	bool told_of_full_table;
};

/* Takes the tree, which may hold restored cgroups. Logs why it failed. */
int tracker_new(sd_event *loop, const struct config *config, struct tree *tree, struct state *state,
		struct tracker **ret);
void tracker_free(struct tracker *t);
void tracker_configure(struct tracker *t, const struct config *config);

void tracker_notice(struct tracker *t, const struct notice *notice, const char *name);

/* Scans the file system if a notice was of no use, or if more have been lost than it knew of. */
void tracker_repair(struct tracker *t, uint64_t lost_notices);

/* Looks for the names that notices did not bring. Those of users' cgroups may have to wait. */
void tracker_find_names(struct tracker *t);

void tracker_tick(struct tracker *t);
