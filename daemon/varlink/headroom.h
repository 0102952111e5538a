/* SPDX-License-Identifier: MIT */
#pragma once

/* The memory that the daemon has left. */

#include "common/util.h"

/*
 * How many more bytes this process can take before the machine, or the memory.max of its cgroup or
 * of one above, runs out. What cannot be read counts as no limit.
 */
uint64_t memory_headroom(void);
