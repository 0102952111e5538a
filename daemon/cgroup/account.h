/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/cgroup/cpu-table.h"

/* One event's part of a charge. */
struct sample {
	unsigned slot;
	bool multiplexed; /* Time that it missed is like time that it saw, so it can be scaled. */
	struct tally tally;
};

/* What one owner did on one CPU since the last flush. */
struct charge {
	uint64_t owner;
	uint64_t parent;
	unsigned cpu;
	size_t n_samples;
	struct sample *samples;
};

/* The counts of a cgroup, of idle, or of what was lost. A zeroed struct is an empty account. */
struct account {
	struct account *parent;
	struct ledger total;  /* Of the whole subtree. */
	struct cpu_table own; /* Its own tasks', and those of children that have been merged. */
	size_t n_scalers;
	struct scaler *scalers; /* By slot. */
};

void account_clear(struct account *a);

/*
 * Fills in the multiplexed samples' estimates, and adds the charge here and to the total of every
 * ancestor. After a failure no count has changed.
 */
int account_charge(struct account *a, struct charge *charge);

/* Adds counts that have been scaled already, as account_charge() would. */
int account_restore(struct account *a, const struct cpu_table *counts);

void account_close_interval(struct account *a);

/* If the event never had its turn here: how long it waited, and one CPU where. Otherwise 0. */
uint64_t account_take_unmeasured(struct account *a, unsigned slot, unsigned *ret_cpu);

/* Forgets an event, so that its slot can be used again. */
void account_reset_slot(struct account *a, unsigned slot);
