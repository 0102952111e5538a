/* SPDX-License-Identifier: MIT */
#pragma once

/* A report in the columns of perf stat -x. */

#include "cli/report/report.h"

void report_put_csv(const struct report *report, const char *separator, bool cgroup_column,
		    struct buffer *out);
