/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Books one CPU's charges: scales each, adds it to its account, and then rolls them all up. An
 * ancestor is visited once for the batch, however many charges are below it.
 */

#include "daemon/accounting/account.h"

/* One event's part of a charge. */
struct sample {
	unsigned slot;
	bool multiplexed; /* Time that it missed is like time that it saw, so it can be scaled. */
	struct tally tally;
};

/* What one owner did on one CPU since the last flush. */
struct charge {
	uint64_t owner;
	uint64_t parent; /* The owner's, or 0 if unknown. */
	size_t n_samples;
	struct sample *samples;
};

/* Set the first four members and zero the rest. All its charges have the same events. */
struct batch {
	unsigned cpu;
	uint64_t time_ns;

	/* If not NULL, hears of all that is added to an account's own counts. */
	void (*booked)(const struct batch *batch, uint64_t account_id, const struct charge *charge);
	void *userdata;

	bool multiplexed[MAX_SLOTS];
	bool missed_time;          /* Some event was off the PMU. */
	struct account *ancestors; /* Those that have an inflow, each before its own ancestors. */
};

/* Fills in the estimates and books the charge. After a failure no count has changed. */
int batch_add(struct batch *batch, struct account *a, struct charge *charge);

/* Brings the ancestors' totals up to date. No account may be freed or read before that. */
void batch_roll_up(struct batch *batch);
