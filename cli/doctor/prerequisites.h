/* SPDX-License-Identifier: MIT */
#pragma once

/* The list of what cgperfd needs of a machine. */

#include "kernel/lab/lab.h"

/* Something that cgperfd needs of the machine. "Affected" means that it is missing. */
struct prerequisite {
	const char *name;
	void (*check)(struct finding *ret);
};

/* Ends with an entry that has no name. */
extern const struct prerequisite prerequisites[];
