/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * cgperf's own metrics, which need only generic events and so hold on any CPU. They are the figures
 * beside the counts in stat and top, the shipped recording rules, and metrics for -M.
 */

#include "model/metric/expr.h"

/* factor * event / base */
struct builtin_metric {
	const char *name;
	const char *event, *base; /* Generic events. The base may be DURATION_TIME, in ns. */
	double factor;
	const char *unit;
	const char *label; /* What follows the number, as in perf stat. */
	const char *description;
};

/* Ends with a NULL name. */
extern const struct builtin_metric builtin_metrics[];

/* NULL if there is none. */
const struct builtin_metric *builtin_metric_find(const char *name);

/* NAN if the base is zero. */
double builtin_metric_value(const struct builtin_metric *metric, double event, double base);

/* Adds it to a pool as a formula, and returns the root or an error. */
int builtin_metric_formula(const struct builtin_metric *metric, struct expr *expr);
