/* SPDX-License-Identifier: MIT */
#pragma once

/* The facts about the machine that a formula can ask for, such as #smt_on. */

#include "daemon/event/pmu.h"
#include "daemon/event/suggest.h"

/* Names have no "#", and are in either letter case. nearest may be NULL. */
bool literal_exists(const char *name, struct suggestion *nearest);

/* As it is for a cgroup. NAN if there is no such name, or the machine does not tell. */
double literal_value(const struct pmu_registry *pmus, const char *name);
