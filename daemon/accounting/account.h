/* SPDX-License-Identifier: MIT */
#pragma once

/* The counts of one subject, such as a cgroup. Accounts form a tree through their parents. */

#include "daemon/accounting/cpu-table.h"

/* How an account estimates one multiplexed event. */
struct estimator {
	struct scaler own;

	/* For the children that have too little of a sample for a rate of their own. */
	struct scaler pooled;
	uint64_t surplus; /* What it has estimated for them, less what they did themselves. */
};

/* A zeroed struct is an empty account. */
struct account {
	uint64_t id; /* Its subject's. */
	struct account *parent;
	struct ledger total;  /* With all the accounts below it. */
	struct cpu_table own; /* Without them, but with those that have been merged into it. */
	uint64_t losses;      /* How often counts that may be its own have been dropped. */

	size_t n_estimators;
	struct estimator *estimators; /* By slot. */
	struct inflow *inflow;        /* Only during a batch. */
};

void account_clear(struct account *a);

/* Adds all of `a` to an account that is outside its tree. */
int account_merge(struct account *sum, const struct account *a);

/* Completes a total from `own`, and passes it to the parent. The children have to go first. */
int account_sum_up(struct account *a);

/* After a failure some counts are gone. */
int account_remap(struct account *a, const struct slot_map *map);
