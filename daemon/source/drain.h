/* SPDX-License-Identifier: MIT */
#pragma once

/* Turns the sealed rows of one CPU's journal into charges. Makes no system call. */

#include "bpf/journal.h"
#include "daemon/accounting/batch.h"

/* The first step of every plan reads the CPU's clock. */
#define COLUMN_CLOCK COLUMN_FIRST_STEP

struct drain {
	struct journal *journal;
	uint64_t queue_words;

	/* By field of the sealed plan: it never left the PMU. Its running column is less exact. */
	bool always_on[MAX_CPU_EVENTS];

	bool pmu_stopped;
	__u64 position;
};

void drain_begin(struct drain *d);

/* Gives the next row, if there is one. */
bool drain_next(struct drain *d, struct sample samples[MAX_CPU_EVENTS], struct charge *ret);

/* Erases the sealed rows, and gives their room back. */
void drain_erase(const struct drain *d);
