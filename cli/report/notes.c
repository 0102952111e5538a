/* SPDX-License-Identifier: MIT */

/* Explains, under a table, why counts are missing or may be too low. */

#include "cli/report/notes.h"
#include "cli/figure.h"

void report_put_losses(const struct report *report, const char *prefix, struct buffer *out)
{
	if (any_cgroup_is_incomplete(report->reading))
		buffer_printf(out,
			      "%s(incomplete): cgperfd dropped counts, so these may be too low; "
			      "'cgperf status' as root says why.\n",
			      prefix);
}

static bool any_cgroup_has(const struct cgperf_reading *reading, size_t event,
			   enum cgperf_state state)
{
	for (size_t i = 0; i < reading->n_cgroups; i++)
		if (reading->cgroups[i]->counters[event].state == state)
			return true;
	return false;
}

static int find_event(const struct cgperf_reading *reading, const char *name)
{
	for (size_t i = 0; i < reading->n_events; i++)
		if (streq(reading->events[i], name))
			return (int)i;
	return -ENOENT;
}

/* Why the event has no count, or NULL. */
static const char *reason_of(const struct report *report, const char *name)
{
	const struct cgperf_event *event = session_find_event(report->session, name);
	int index = find_event(report->reading, name);

	if ((!event || event->supported) &&
	    (index < 0 || !any_cgroup_has(report->reading, (size_t)index, CGPERF_NOT_SUPPORTED)))
		return NULL;
	return event && event->reason ? event->reason : "the kernel does not offer it here";
}

/* Why the user is to be told that the session's event number i has no count, or NULL. */
static const char *reason_at(const struct report *report, size_t i, const char **ret_name)
{
	const struct session *session = report->session;
	const struct cgperf_event *event = session->added ? NULL : session->status->events[i];

	*ret_name = event ? event->name : session->events[i];

	/* Without a PMU, one note covers the default events that are left out of readings. */
	if (event && (!event->configured ||
		      (!session->status->pmu && find_event(report->reading, event->name) < 0)))
		return NULL;
	return reason_of(report, *ret_name);
}

/* One line per reason, with all the events that it applies to. Returns whether there was any. */
static bool add_reasons(const struct report *report, struct table *t)
{
	const struct session *session = report->session;
	size_t n = session->added ? session->n_events : session->status->n_events;
	_cleanup_free_ struct {
		const char *name, *reason;
	} *events = calloc(n + 1, sizeof(*events));

	for (size_t i = 0; events && i < n; i++)
		events[i].reason = reason_at(report, i, &events[i].name);

	for (size_t i = 0; events && i < n; i++) {
		_cleanup_(buffer_clear) struct buffer list = { 0 };
		const char *reason = events[i].reason;

		for (size_t j = i; reason && j < n; j++)
			if (events[j].reason && streq(events[j].reason, reason)) {
				buffer_printf(&list, "%s%s", j > i ? ", " : "", events[j].name);
				events[j].reason = NULL;
			}
		if (list.data)
			table_add_line(t, "Not supported: %s (%s)", list.data, reason);
	}
	t->cells.failed |= !events;
	return t->cells.size > 0;
}

void report_put_notes(const struct report *report, struct buffer *out)
{
	const struct cgperf_reading *reading = report->reading;
	const struct session *session = report->session;
	_cleanup_(table_clear) struct table t = { 0 };
	bool unsupported = add_reasons(report, &t), not_counted = false;

	/* The lack of a PMU does not matter to someone who chose only software events. */
	if (!session->status->pmu && (unsupported || !session->added))
		table_add_line(&t, "This machine has no PMU, as is common in virtual machines, so "
				   "only software events are counted.");

	for (size_t i = 0; i < reading->n_events; i++)
		not_counted |= any_cgroup_has(reading, i, CGPERF_NOT_COUNTED);
	if (not_counted) {
		table_add_line(&t, "<not counted>: the event had no counter while the cgroup ran. "
				   "Count for longer, use fewer");
		table_add_line(&t, "events or smaller groups, or free the NMI watchdog's counter: "
				   "sysctl kernel.nmi_watchdog=0");
	}

	if (report_has_activity(report, reading->lost))
		table_add_line(&t, "(lost) is what could be charged to no cgroup; "
				   "'cgperf status' says why.");

	if (t.cells.size > 0)
		buffer_putc(out, '\n');
	table_render(&t, out);
}
