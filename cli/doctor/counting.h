/* SPDX-License-Identifier: MIT */
#pragma once

/* Whether events really count, on every CPU that the caller may use. */

#include "kernel/lab/lab.h"

void check_pmu(struct finding *ret);
void check_software_events(struct finding *ret);
