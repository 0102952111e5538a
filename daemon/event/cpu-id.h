/* SPDX-License-Identifier: MIT */
#pragma once

/* The id of a CPU's model as perf spells it: GenuineIntel-6-8F-8, or Arm's MIDR in hexadecimal. */

#include "common/util.h"

/* $PERF_CPUID overrides it. *ret is NULL on an architecture that has no such id. */
int cpu_id_read(const char *sysfs, unsigned cpu, char **ret);

/* In hertz. 0 unless the CPU is an Intel that tells. */
uint64_t cpu_tsc_frequency(void);
