/* SPDX-License-Identifier: MIT */
#pragma once

/* Keeps uncore events counting while the daemon is down. */

#include "daemon/counter/counter.h"
#include "daemon/state/store.h"

/* No BPF map holds uncore events open, so systemd keeps their descriptors. These are their ids. */
struct kept_uncore {
	size_t n;
	uint64_t *ids;
};

/* Gives the restored counters their descriptors back. A box that finds none is opened anew. */
int kept_uncore_claim(struct kept_uncore *kept, struct store *store, struct counters *set);

/* Has systemd keep those of the configured counters, and no others. Logs a failure. */
void kept_uncore_update(struct kept_uncore *kept, const struct counters *set);
