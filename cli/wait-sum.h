/* SPDX-License-Identifier: MIT */
#pragma once

/* Adds up the details of cpu-wait, of several cgroups or of several stretches of time. */

#include "model/wait.h"

/* A zeroed struct is an empty sum. Unlike a bare draft, it owns the culprits' paths. */
struct wait_sum {
	struct wait_draft draft;
	struct buffer paths;
};

void wait_sum_clear(struct wait_sum *sum);
void wait_sum_add(struct wait_sum *sum, const struct cgperf_wait *part);

/* NULL if memory has run out at any point. */
const struct cgperf_wait *wait_sum_finish(struct wait_sum *sum);
