/* SPDX-License-Identifier: MIT */
#pragma once

/* What status and doctor say about the hardware counters. */

#include "cgperf.h"

/* Gets a label such as "Counters", and one or two sentences that are neither wrapped nor escaped.
 */
typedef void (*pmu_fact_handler)(const char *label, const char *text, bool is_trouble,
				 void *userdata);

/*
 * Gives the CPU's type, a pause, and for each core type: how many counters there are and who holds
 * them, what would free one, and what slow reads cost. Fails only if memory runs out.
 */
int pmu_describe(const struct cgperf_status *status, pmu_fact_handler handler, void *userdata);
