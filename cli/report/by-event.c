/* SPDX-License-Identifier: MIT */

/* perf stat's layout: a line per event, with what can be derived from it as a comment. */

#include <math.h>

#include "cli/figure.h"
#include "cli/report/by-event.h"

/* The columns before the comment: time, CPU, count, unit, event and cgroup. */
#define N_LEADING_COLUMNS 6

static void add_figure(struct table *t, const struct formula *formula, double value)
{
	const char *prefix = "";

	if (formula->rate)
		value = reduce_rate(value, &prefix);
	table_add(t, CELL_LEFT, "# %8s%s %s%s", format_decimal(value, formula->decimals).text,
		  formula->percent ? "%" : " ", prefix, formula->label);
}

static void add_count(const struct report *report, struct table *t, size_t event,
		      const struct cgperf_counter *counter)
{
	struct measure measure = report_measure(report, event);
	struct number number = format_counter(counter, measure.scale);

	/* A difference is in milliseconds, as in perf. A total may be months, so it gets a unit. */
	if (measure.clock && report->reading->elapsed_ns == 0 && !counter_placeholder(counter)) {
		number = format_duration(counter->value);
		measure.unit = "";
	}
	table_add(t, CELL_RIGHT, "%18s", number.text);
	table_add(t, CELL_CLOSE, "%s", measure.unit);
}

static void add_line(const struct report *report, struct table *t, const char *subject,
		     const struct cgperf_cpu *cpu, const struct cgperf_counter *counters,
		     size_t event)
{
	const struct cgperf_reading *reading = report->reading;
	struct figures figures = figures_of_event(reading->events, reading->n_events, event);
	double percent = counted_percent(&counters[event]);
	size_t n_shown = 0;

	table_add(t, CELL_RIGHT, "%*s", report->timestamp ? 16 : 0, report->timestamp ?: "");
	table_add(t, CELL_LEFT, "%s", cpu ? number_printf("CPU%u", cpu->cpu).text : "");
	add_count(report, t, event, &counters[event]);
	table_add(t, CELL_CLOSE, "%s", reading->events[event]);
	table_add(t, CELL_LEFT, "%s", report->timestamp && !report->command ? subject : "");

	for (size_t i = 0; i < figures.n; i++) {
		double value =
			figure_value(&figures.items[i], event, counters, reading->elapsed_ns);

		if (isnan(value))
			continue;
		if (n_shown++ > 0) {
			table_end_row(t);
			table_skip(t, N_LEADING_COLUMNS);
		}
		add_figure(t, figures.items[i].formula, value);
		if (n_shown == 1 && percent < 100)
			table_add(t, CELL_RIGHT, "(%.2f%%)", percent);
	}
	if (n_shown == 0 && percent < 100) {
		table_skip(t, 1);
		table_add(t, CELL_RIGHT, "(%.2f%%)", percent);
	}
	table_end_row(t);
}

static void add_block(const struct report *report, struct table *t, const char *subject,
		      const struct cgperf_cgroup *cgroup)
{
	report_add_title(report, t, "Performance counter stats for %s", subject);

	for (size_t event = 0; event < report->reading->n_events; event++) {
		for (size_t i = 0; i < cgroup->n_cpus; i++)
			add_line(report, t, subject, cgroup->cpus[i], cgroup->cpus[i]->counters,
				 event);
		if (cgroup->n_cpus == 0)
			add_line(report, t, subject, NULL, cgroup->counters, event);
	}
}

static void add_cgroup(const struct report *report, struct table *t,
		       const struct cgperf_cgroup *cgroup)
{
	_cleanup_(buffer_clear) struct buffer subject = { 0 }, name = { 0 };
	const char *quote = report->timestamp ? "" : "'";

	put_workload_name(&name, cgroup);
	buffer_printf(&subject, "%s%s%s", quote, report->command ?: cgroup->path, quote);
	if (name.size > 0)
		buffer_printf(&subject, " (%s)", name.data);
	if (cgroup->removed && !report->command)
		buffer_puts(&subject, " (removed)");
	if (cgroup->losses > 0)
		buffer_puts(&subject, " (incomplete)");

	t->cells.failed |= subject.failed || name.failed;
	add_block(report, t, subject.data ?: "", cgroup);
}

static void add_interval_heading(struct table *t)
{
	table_add(t, CELL_HEADING, "#%15s", "time");
	table_add(t, CELL_HEADING, "CPU");
	table_add(t, CELL_HEADING | CELL_RIGHT, "counts");
	table_add(t, CELL_HEADING | CELL_CLOSE, "unit");
	table_add(t, CELL_HEADING | CELL_CLOSE, "events");
	table_add(t, CELL_HEADING, "cgroup");
	table_end_row(t);
}

void report_add_by_event(const struct report *report, struct table *t)
{
	const struct cgperf_reading *reading = report->reading;

	if (report->timestamp && !report->continued)
		add_interval_heading(t);

	for (size_t i = 0; i < reading->n_cgroups; i++)
		add_cgroup(report, t, reading->cgroups[i]);
	if (reading->idle)
		add_block(report, t, "(idle)",
			  &(struct cgperf_cgroup){ .counters = reading->idle });
	if (report_has_activity(report, reading->lost))
		add_block(report, t, "(lost)",
			  &(struct cgperf_cgroup){ .counters = reading->lost });
}
