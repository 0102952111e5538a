/* SPDX-License-Identifier: MIT */
#pragma once

#include "bpf/journal.h"
#include "daemon/cgroup/account.h"

/* The first step of every plan reads the CPU's clock. */
#define COLUMN_CLOCK COLUMN_FIRST_STEP

/* How much of the rows' time an event was counting. */
enum coverage {
	COVERAGE_FULL,
	COVERAGE_MEASURED, /* As much as its running column says. */
	COVERAGE_MISSED,   /* None, this time. */
	COVERAGE_ABSENT, /* None: it does not exist on this CPU, so there is nothing to estimate. */
	COVERAGE_IGNORED, /* It began later, so the time is not its own. */
};

/* Where one event is in a row. */
struct field {
	unsigned slot;
	unsigned count_column;
	unsigned running_column; /* 0 for an event that cannot be multiplexed. */
	enum coverage coverage;
};

/* What the rows of a plan mean. */
struct layout {
	unsigned row_words;
	size_t n_fields;
	struct field fields[MAX_CPU_EVENTS];
};

typedef void (*charge_handler)(const struct charge *charge, void *userdata);

struct drain {
	struct journal *journal;
	uint64_t queue_words;
	unsigned cpu;
	charge_handler handler;
	void *userdata;
};

/* Turns the sealed rows into charges, and gives their room back. Makes no system call. */
void drain_sealed(const struct drain *d, const struct layout *layout);
