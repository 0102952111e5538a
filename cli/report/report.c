/* SPDX-License-Identifier: MIT */

/* The helpers that all layouts of a report share: units, missing counts and activity. */

#include "cli/report/report.h"
#include "cli/figure.h"

struct measure report_measure(const struct report *report, size_t event)
{
	const char *name = report->reading->events[event];
	const struct cgperf_event *description = session_find_event(report->session, name);

	if (event_is_clock(name))
		return (struct measure){ 1e-6, "msec", .clock = true };
	if (description)
		return (struct measure){ description->scale, description->unit ?: "" };
	return (struct measure){ 1, "" };
}

const char *counter_placeholder(const struct cgperf_counter *counter)
{
	if (counter->state == CGPERF_COUNTED)
		return NULL;
	return counter->state == CGPERF_NOT_SUPPORTED ? "<not supported>" : "<not counted>";
}

struct number format_counter(const struct cgperf_counter *counter, double scale)
{
	const char *placeholder = counter_placeholder(counter);

	if (placeholder)
		return number_printf("%s", placeholder);
	return scale == 1 ? format_count(counter->value)
			  : format_decimal((double)counter->value * scale, 2);
}

bool report_has_activity(const struct report *report, const struct cgperf_counter *counters)
{
	for (size_t i = 0; counters && i < report->reading->n_events; i++)
		if (counters[i].enabled_ns > 0 || counters[i].raw > 0 ||
		    counters[i].state == CGPERF_NOT_COUNTED)
			return true;
	return false;
}
