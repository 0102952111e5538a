/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/util.h"

/*
 * How many more bytes this process can take before the machine, or the memory.max of its cgroup or
 * of one above, runs out. What cannot be read counts as no limit.
 */
uint64_t memory_headroom(void);
