/* SPDX-License-Identifier: MIT */
#pragma once

/* The metrics that -M and --topdown asked for, as the layouts of a report need them. */

#include "cli/report/report.h"

size_t report_n_metrics(const struct report *report);

struct metric_result {
	const struct cgperf_metric *metric;
	struct cgperf_metric_value value;
	double counted_percent;
};

struct metric_result report_metric(const struct report *report, size_t index,
				   const struct cgperf_counter *counters);

int metric_decimals(const struct metric_result *result);

/* A cell with the value or its placeholder, which stands out if it is over its threshold. */
void table_add_metric(struct table *t, const struct metric_result *result);

/* The member "metrics", if there are any. */
void json_put_metrics(struct buffer *b, const struct report *report,
		      const struct cgperf_counter *counters);
