/* SPDX-License-Identifier: MIT */
#pragma once

/* A report in the columns of perf stat -x. */

#include "cli/report/report.h"

struct csv_style {
	const char *separator;
	bool cgroup_column;
	bool no_merge; /* A line for each PMU of an uncore event. */
};

void report_put_csv(const struct report *report, const struct csv_style *style, struct buffer *out);
