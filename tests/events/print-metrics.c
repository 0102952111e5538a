/* SPDX-License-Identifier: MIT */

/*
 * print-metrics SYSFS [FILE] <COUNTS
 *
 * Prints a line of JSON for each metric of $PERF_CPUID and of FILE. COUNTS has lines of a number
 * and an event's name, for two seconds. A formula takes the way that it does in the product: bound,
 * printed, parsed by the library and evaluated. It opens no event.
 */

#include "common/json-writer.h"
#include "common/read-file.h"
#include "daemon/metric/own.h"
#include "lib/metric-value.h"
#include "model/metric/promql.h"
#include "model/metric/syntax.h"

#define MAX_COUNTS 4096U

static const char *events[MAX_COUNTS];
static struct cgperf_counter counters[MAX_COUNTS], nothing[MAX_COUNTS];
static const struct cgperf_cgroup root = { .path = "/", .counters = counters };
static struct cgperf_reading reading = {
	.events = events,
	.n_cgroups = 1,
	.cgroups = (const struct cgperf_cgroup *const[]){ &root },
	.idle = nothing,
	.elapsed_ns = 2 * NSEC_PER_SEC,
};

/* So that the results do not depend on the host's CPU. */
uint64_t __wrap_cpu_tsc_frequency(void);
uint64_t __wrap_cpu_tsc_frequency(void)
{
	return 2100000000;
}

static void must(bool condition, const char *what)
{
	if (condition)
		return;
	log_error("%s", what);
	exit(EXIT_FAILURE);
}

static void read_counts(void)
{
	for (char line[1024], *name; fgets(line, sizeof(line), stdin); reading.n_events++) {
		must(reading.n_events < MAX_COUNTS, "too many counts");
		counters[reading.n_events].value = strtoull(line, &name, 10);
		events[reading.n_events] = strndup(name + 1, strcspn(name + 1, "\n"));
	}
}

static void put_rate(const char *event, struct buffer *out, const void *userdata)
{
	buffer_puts(out, "sum(rates{event=");
	promql_put_string(out, event);
	buffer_puts(out, "})");
}

static void put_value(struct buffer *b, const struct expr *pool, const struct bound_metric *bound)
{
	_cleanup_(buffer_clear) struct buffer formula = { 0 }, threshold = { 0 }, query = { 0 };
	const char *names[MAX_COUNTS] = { 0 };
	struct cgperf_metric_value value;
	struct metric metric = { .public = { .host_only = bound->host_only, .events = names } };

	json_begin_array(b, "events");
	for (size_t i = 0; i < bound->n_events; i++)
		json_put_string(b, NULL, names[i] = bound->events[i]->name);
	json_end_array(b);

	expr_print(pool, bound->value, &formula);
	if (bound->threshold >= 0)
		expr_print(pool, bound->threshold, &threshold);
	metric.public.expression = formula.data;
	metric.public.threshold = threshold.data;
	must(!metric_parse(&metric, &(bool){ false }), "a printed formula does not parse");

	cgperf_metric_evaluate(&metric.public, &reading, counters, &value);
	if (value.state == CGPERF_COUNTED)
		json_put_double(b, "value", value.value);
	if (value.over_threshold >= 0)
		json_put_bool(b, "over", value.over_threshold);
	json_put_u64(b, "size", pool->nodes[bound->value].size);
	if (bound->definition->origin == ORIGIN_OWN &&
	    expr_print_promql(&metric.expr, metric.value, put_rate, NULL, &query) >= 0)
		json_put_string(b, "promql", query.data);
	expr_clear(&metric.expr);
}

static void print_metric(struct binder *binder, const struct metric_definition *definition)
{
	_cleanup_(bound_metric_clear) struct bound_metric bound = { 0 };
	_cleanup_(buffer_clear) struct buffer b = { 0 };

	must(metric_bind(binder, definition, &bound) >= 0, "cannot bind");
	json_begin_object(&b, NULL);
	json_put_string(&b, "name", definition->full_name);
	json_put_optional_string(&b, "reason", bound.reason);
	json_put_optional_string(&b, "host_only", bound.host_only);
	if (!bound.reason)
		put_value(&b, &binder->pool, &bound);
	json_end_object(&b);
	puts(b.data);
}

int main(int argc, char **argv)
{
	_cleanup_(pmu_registry_freep) struct pmu_registry *pmus = NULL;
	_cleanup_(metric_catalog_clear) struct metric_catalog catalog = { 0 };
	_cleanup_(binder_clear) struct binder binder = { &catalog };
	_cleanup_(buffer_clear) struct buffer text = { 0 };
	char *message = NULL;

	must(argc > 1 && pmu_registry_new(argv[1], &pmus) >= 0, "cannot read the PMUs");
	if (argc > 2) {
		must(read_whole_file(argv[2], SIZE_MAX / 2, &text) >= 0, "cannot read the file");
		own_metrics_add(&catalog.own, argv[2], text.data, &message);
		must(!message, message);
	}
	must(metric_catalog_load(&catalog, pmus) >= 0, "cannot load the metrics");
	read_counts();

	binder.pmus = pmus;
	for (const struct metric_definition *m = NULL; (m = map_next(&catalog.definitions, m));)
		if (!m->builtin)
			print_metric(&binder, m);
	return EXIT_SUCCESS;
}
