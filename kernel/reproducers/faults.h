/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/* The faults in the kernel's perf that have a reproducer. */

#include "kernel/lab/lab.h"

struct fault {
	const char *name;
	void (*reproduce)(void);
	const char *expected;
	/* What it does to cgperf; NULL if it touches only other tools. */
	const char *effect;
	/* The upstream commit that fixed it; NULL if the fix is in kernel/patches. */
	const char *upstream;
	/* What reproducing it does to a kernel that has it; NULL if nothing lasts. */
	const char *harm;
};

/* Ends with an entry that has no name. */
extern const struct fault faults[];

const struct fault *fault_find(const char *name);

/* A reproducer that does harm is skipped unless `allow_harm`. */
void fault_check(const struct fault *fault, bool allow_harm, struct finding *ret);
