/* SPDX-License-Identifier: MIT */
#pragma once

/* The layout for many cgroups, with a line for each. */

#include "cli/report/report.h"

void report_add_by_cgroup(const struct report *report, struct table *t);

/* The same layout, with a line for each process or thread. */
void report_add_by_task(const struct report *report, struct table *t);
