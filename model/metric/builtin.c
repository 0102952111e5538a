/* SPDX-License-Identifier: MIT */

/* The definitions of cgperf's own metrics. */

#include <math.h>

#include "model/metric/builtin.h"

/* clang-format off */
#define MISS_RATIO(name, cache, label, what) \
	{ name "_miss_percent", cache "-load-misses", cache "-loads", 100, "%", \
	  "of all " label " accesses", "Share of the reads of the " what " that missed" }

const struct builtin_metric builtin_metrics[] = {
	{ "clock_frequency", "cycles", "cpu-clock", 1, "GHz", "GHz",
	  "Cycles per nanosecond on a CPU" },
	{ "instructions_per_cycle", "instructions", "cycles", 1, "", "insn per cycle",
	  "Instructions retired per cycle" },
	{ "frontend_idle_percent", "stalled-cycles-frontend", "cycles", 100, "%",
	  "frontend cycles idle", "Share of the cycles spent waiting for instructions" },
	{ "backend_idle_percent", "stalled-cycles-backend", "cycles", 100, "%",
	  "backend cycles idle", "Share of the cycles spent waiting for data or execution units" },
	{ "branch_miss_percent", "branch-misses", "branches", 100, "%", "of all branches",
	  "Share of the branches that were mispredicted" },
	{ "cache_miss_percent", "cache-misses", "cache-references", 100, "%", "of all cache refs",
	  "Share of the cache accesses that missed; the CPU picks the level" },
	MISS_RATIO("l1d", "L1-dcache", "L1-dcache", "level 1 data cache"),
	MISS_RATIO("l1i", "L1-icache", "L1-icache", "level 1 instruction cache"),
	MISS_RATIO("llc", "LLC", "LL-cache", "last-level cache"),
	MISS_RATIO("dtlb", "dTLB", "dTLB cache", "data TLB"),
	MISS_RATIO("itlb", "iTLB", "iTLB cache", "instruction TLB"),
	{ "misses_per_kiloinstruction", "cache-misses", "instructions", 1000, "", "per 1000 insn",
	  "Cache misses per 1000 instructions; the CPU picks the level" },
	{ "cpus_utilized", "cpu-clock", DURATION_TIME, 1, "CPUs", "CPUs utilized",
	  "CPU time per elapsed time" },
	{ 0 },
};
/* clang-format on */

const struct builtin_metric *builtin_metric_find(const char *name)
{
	for (const struct builtin_metric *metric = builtin_metrics; metric->name; metric++)
		if (streq(metric->name, name))
			return metric;
	return NULL;
}

double builtin_metric_value(const struct builtin_metric *metric, double event, double base)
{
	return base == 0 ? NAN : metric->factor * event / base;
}

int builtin_metric_formula(const struct builtin_metric *metric, struct expr *expr)
{
	/* In a formula, duration_time is in seconds. */
	double factor = streq(metric->base, DURATION_TIME) ? metric->factor / 1e9 : metric->factor;
	int event = expr_add_name(expr, EXPR_NAME, metric->event, 0);
	int base = expr_add_name(expr, EXPR_NAME, metric->base, 0);

	if (factor != 1)
		event = expr_add(expr, EXPR_MULTIPLY,
				 EXPR_OPERANDS(expr_add_number(expr, factor), event));
	return expr_add(expr, EXPR_DIVIDE, EXPR_OPERANDS(event, base));
}
