/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/* What cgperf-fuzz does at each step. */

#include "kernel/fuzz/model.h"

/* The actions follow from the seed alone. What the scheduler does between them does not. */
void actions_start(uint64_t seed, bool verbose);

/* Takes one action. Returns false if the kernel has reported the impossible. */
bool actions_step(void);

const struct model *actions_model(void);
void actions_print_recent(void);
