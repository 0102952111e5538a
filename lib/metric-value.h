/* SPDX-License-Identifier: MIT */
#pragma once

/* A metric as the library holds it, with its formulas parsed. */

#include "cgperf.h"
#include "model/metric/expr.h"

struct metric {
	struct cgperf_metric public;
	struct expr expr;
	int value, threshold; /* Roots, or negative if there is none. */
};

/* Parses the formulas of `public`. Returns the name of one that is malformed, or NULL. */
const char *metric_parse(struct metric *metric, bool *out_of_memory);
