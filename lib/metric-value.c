/* SPDX-License-Identifier: MIT */

/* Works out a metric from a reading. It uses only the reading's public members. */

#include <math.h>

#include "lib/metric-value.h"
#include "model/metric/syntax.h"

/* The counters of one event, added up. */
struct sum {
	bool found;
	enum cgperf_state state;
	double value, enabled_ns, running_ns;
};

static int parse(struct metric *metric, const char *text, bool *out_of_memory)
{
	int r = text ? expr_parse(&metric->expr, text, NULL) : -ENOENT;

	*out_of_memory |= r == -ENOMEM;
	return r;
}

const char *metric_parse(struct metric *metric, bool *out_of_memory)
{
	metric->value = parse(metric, metric->public.expression, out_of_memory);
	metric->threshold = parse(metric, metric->public.threshold, out_of_memory);

	if (metric->public.expression && metric->value < 0)
		return "expression";
	return metric->public.threshold && metric->threshold < 0 ? "threshold" : NULL;
}

static void add(struct sum *sum, const struct cgperf_counter *counter)
{
	sum->found = true;
	sum->state = MAX(sum->state, counter->state);
	sum->value += (double)counter->value;
	sum->enabled_ns += (double)counter->enabled_ns;
	sum->running_ns += (double)counter->running_ns;
}

/* The host's count is what a CPU-wide event would give: with idle, and with what was lost. */
static struct sum count(const char *name, const struct cgperf_reading *reading,
			const struct cgperf_counter *counters, bool host)
{
	struct sum sum = { 0 };

	for (size_t i = 0; i < reading->n_events && !sum.found; i++) {
		if (!streq(reading->events[i], name))
			continue;

		add(&sum, &counters[i]);
		if (host)
			add(&sum, reading->idle ? &reading->idle[i]
						: &(struct cgperf_counter){ CGPERF_NOT_COUNTED });
		if (host && reading->lost && reading->lost[i].state == CGPERF_COUNTED)
			add(&sum, &reading->lost[i]);
	}

	for (size_t i = 0; host && i < reading->n_uncore; i++)
		if (streq(reading->uncore[i]->event, name))
			add(&sum, &reading->uncore[i]->counter);

	if (!sum.found)
		sum.state = CGPERF_NOT_SUPPORTED;
	return sum;
}

static bool is_root(const struct cgperf_reading *reading, const struct cgperf_counter *counters)
{
	for (size_t i = 0; i < reading->n_cgroups; i++)
		if (streq(reading->cgroups[i]->path, "/") &&
		    reading->cgroups[i]->counters == counters)
			return true;
	return false;
}

static bool needs(const struct cgperf_metric *metric, const char *name)
{
	for (const char *const *event = metric->events; *event; event++)
		if (streq(*event, name))
			return true;
	return false;
}

void cgperf_metric_evaluate(const struct cgperf_metric *public,
			    const struct cgperf_reading *reading,
			    const struct cgperf_counter *counters, struct cgperf_metric_value *ret)
{
	const struct metric *metric = (const struct metric *)public;
	const struct expr *expr = &metric->expr;
	_cleanup_free_ double *values = NULL;
	enum cgperf_state state = CGPERF_COUNTED;
	double running = 1, value, over;
	bool idle = true;

	*ret = (struct cgperf_metric_value){ .state = CGPERF_NOT_SUPPORTED, .over_threshold = -1 };
	if (metric->value < 0 || (public->host_only && !is_root(reading, counters)))
		return;

	ret->state = CGPERF_NOT_COUNTED;
	values = calloc(expr->n_names + 1, sizeof(*values));
	if (!values)
		return;

	for (size_t i = 0; i < expr->n_names; i++) {
		struct sum sum;

		if (streq(expr->names[i], DURATION_TIME)) {
			values[i] = reading->elapsed_ns ? (double)reading->elapsed_ns / NSEC_PER_SEC
							: NAN;
			continue;
		}

		sum = count(expr->names[i], reading, counters, public->host_only);
		values[i] = sum.state == CGPERF_COUNTED ? sum.value : NAN;
		if (!needs(public, expr->names[i]))
			continue;

		state = MAX(state, sum.state);
		idle &= sum.value == 0;
		if (sum.enabled_ns > 0)
			running = MIN(running, sum.running_ns / sum.enabled_ns);
	}

	value = expr_evaluate(expr, metric->value, values, idle);
	if (state != CGPERF_COUNTED || isnan(value)) {
		ret->state = MAX(state, CGPERF_NOT_COUNTED);
		return;
	}

	over = metric->threshold < 0 ? NAN : expr_evaluate(expr, metric->threshold, values, idle);

	/* Adding 0 turns a negative zero into the usual one. */
	*ret = (struct cgperf_metric_value){ CGPERF_COUNTED, value + 0.0, running,
					     isnan(over) ? -1 : over != 0 };
}
