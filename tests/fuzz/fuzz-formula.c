/* SPDX-License-Identifier: MIT */

/* The input is a formula, or if it starts with "[" a file for metrics.d. */

#include <math.h>

#include "daemon/event/parse.h"
#include "daemon/metric/grouping.h"
#include "daemon/metric/own.h"
#include "model/metric/promql.h"
#include "model/metric/syntax.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/machines.h"

static double evaluate(const struct expr *expr, int root)
{
	_cleanup_free_ double *values = calloc(expr->n_names + 1, sizeof(*values));

	for (size_t i = 0; i < expr->n_names; i++)
		values[i] = (unsigned char)expr->names[i][0] % 7;
	return expr_evaluate(expr, root, values, false);
}

static void put_rate(const char *event, struct buffer *out, const void *userdata)
{
	promql_put_string(out, event);
}

/* What is printed parses to a formula that prints the same, and has the same value. */
static void check_printing(const struct expr *expr, int root)
{
	_cleanup_(buffer_clear) struct buffer first = { 0 }, second = { 0 }, query = { 0 };
	_cleanup_(expr_clear) struct expr again = { 0 };
	double value = evaluate(expr, root);
	int r;

	expr_print(expr, root, &first);
	r = expr_parse(&again, first.data, NULL);
	check(r >= 0);
	expr_print(&again, r, &second);
	check_same(first.data, second.data);
	check(isnan(value) ? isnan(evaluate(&again, r)) : value == evaluate(&again, r));
	check(!isinf(value));

	r = expr_print_promql(expr, root, put_rate, NULL, &query);
	check(r == -EDOM || r == -E2BIG || (r == 0 && !strchr(query.data, '\n')));
}

static void try_formula(const char *text)
{
	_cleanup_(expr_clear) struct expr expr = { 0 };
	struct expr_error error = { 0 };
	int root = expr_parse(&expr, text, &error);

	if (root >= 0)
		check_printing(&expr, root);
	else
		check(error.problem && error.offset <= strlen(text));
}

static void try_file(const char *text, struct pmu_registry *pmus)
{
	_cleanup_(metric_catalog_clear) struct metric_catalog catalog = { 0 };
	_cleanup_(binder_clear) struct binder binder = { &catalog, pmus };
	_cleanup_(bound_metrics_clear) struct bound_metrics bound = { 0 };
	_cleanup_(event_list_clear) struct event_list list = { 0 };
	_cleanup_(buffer_clear) struct buffer events = { 0 };
	_cleanup_free_ char *message = NULL;
	int r;

	if (own_metrics_add(&catalog.own, "file", text, &message) < 0 ||
	    own_metrics_check_references(catalog.own, &message) < 0) {
		check(startswith(message, "file:"));
		return;
	}

	check(metric_catalog_load(&catalog, pmus) == 0);
	for (const struct metric_definition *m = NULL; (m = map_next(&catalog.definitions, m));) {
		struct bound_metric *metric;

		if (m->origin != ORIGIN_OWN)
			continue;
		check(GROW_ZEROED(bound.metrics, bound.n_metrics, bound.n_metrics + 1) == 0);
		metric = &bound.metrics[bound.n_metrics - 1];
		check(metric_bind(&binder, m, metric) == 0);
		if (!metric->reason)
			check_printing(&binder.pool, metric->value);
	}

	/* The events that the metrics ask for can be added. */
	check(grouping_write(&bound, pmus, &(struct grouping_rules){ 0 }, &events) == 0);
	r = events.size > 0 ? event_list_parse(&list, pmus, events.data, NULL) : 0;
	check(r == 0 || r == -E2BIG);
}

void fuzz_one(const char *data, size_t size)
{
	if (data[0] == '[')
		try_file(data, fuzz_machine(size).pmus);
	else
		try_formula(data);
}
