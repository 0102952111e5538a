/* SPDX-License-Identifier: MIT */
#pragma once

#include "bpf/journal.h"
#include "daemon/cgroup/account.h"

/* The first step of every plan reads the CPU's clock. */
#define COLUMN_CLOCK COLUMN_FIRST_STEP

/* Where the rows go. */
struct sink {
	void (*charge)(struct charge *charge, void *userdata);

	/* All of the journal's sealed rows have been charged, and are about to be erased. */
	void (*drained)(unsigned cpu, const struct journal *journal, void *userdata);

	void *userdata;
};

/* Reads one CPU's journal. Makes no system call. */
struct drain {
	struct journal *journal;
	uint64_t queue_words;
	unsigned cpu;
	struct sink sink;
};

/*
 * Turns the sealed rows into charges, and erases them. `always_on` says, for each field of their
 * plan, that the event never left the PMU, which is more exact than its running column.
 */
void drain_sealed(const struct drain *d, const bool *always_on);

/* Only erases them, and gives their room back. */
void drain_discard(const struct drain *d);
