/* SPDX-License-Identifier: MIT */
#pragma once

/* perf stat's layout, with a line for each event. */

#include "cli/report/report.h"

void report_add_by_event(const struct report *report, struct table *t);
