/* SPDX-License-Identifier: MIT */

/* cgperf status: prints the daemon's events and health. */

#include <inttypes.h>

#include "cli/cli.h"
#include "cli/format.h"
#include "cli/session.h"
#include "cli/table.h"
#include "cli/verbs.h"

static const struct syntax syntax = {
	.help = "Usage: cgperf status [OPTIONS]\n\n"
		"Show what the daemon is counting, and its health. The exit status is 0 once it\n"
		"is counting.\n\n" COMMON_HELP,
	.options = (const struct option[]){ COMMON_OPTIONS },
};

#define add_fact(t, label, ...)                        \
	do {                                           \
		table_add(t, CELL_RIGHT, label ":");   \
		table_add(t, CELL_CLOSE, __VA_ARGS__); \
		table_end_row(t);                      \
	} while (0)

static void add_losses(struct table *t, const struct cgperf_status *s)
{
	_cleanup_(buffer_clear) struct buffer list = { 0 };

	for (size_t i = 0; i < s->n_losses; i++)
		if (s->losses[i]->count > 0)
			buffer_printf(&list, "%s%s %s", list.size > 0 ? ", " : "",
				      format_count(s->losses[i]->count).text, s->losses[i]->cause);
	t->cells.failed |= list.failed;
	add_fact(t, "Losses", "%s", list.data ?: "none");
}

static void add_facts(struct table *t, const struct cgperf_status *s)
{
	add_fact(t, "Daemon", "cgperfd %s, pid %" PRIu64 ", counting for %s", s->version, s->pid,
		 format_duration(s->uptime_ns).text);
	add_fact(t, "Kernel", "%s", s->kernel);
	add_fact(t, "PMU", "%s", s->pmu ? "yes" : "none, so only software events are counted");
	add_fact(t, "Time source", "%s", s->time_source);
	add_fact(t, "CPUs", "%s", s->cpus);
	if (*s->excluded_cpus)
		add_fact(t, "Excluded CPUs", "%s", s->excluded_cpus);
	add_fact(t, "Cgroups", "%s under %s, and %s removed but still readable",
		 format_count(s->cgroups).text, s->cgroup_root,
		 format_count(s->removed_cgroups).text);
	if (s->untracked_cgroups > 0)
		add_fact(t, "Untracked", "%s, which count for their ancestors (MaxCgroups=%s)",
			 format_count(s->untracked_cgroups).text,
			 format_count(s->max_cgroups).text);
	add_fact(t, "Clients", "%s", format_count(s->clients).text);
	add_fact(t, "Event limit", "%s", format_count(s->max_events).text);
	if (!s->has_health)
		return;

	if (s->n_losses > 0)
		add_losses(t, s);
	add_fact(t, "Read errors", "%s%s", format_count(s->read_errors).text,
		 s->read_errors > 0 ? " (impossible readings, which were dropped)" : "");
	add_fact(t, "Overflows", "%s%s", format_count(s->overflows).text,
		 s->overflows > 0 ? " (time slices that were charged to \"lost\")" : "");
	add_fact(t, "Rescans", "%s, for %s lost cgroup notifications",
		 format_count(s->rescans).text, format_count(s->lost_notifications).text);
}

static void add_events(struct table *t, const struct cgperf_status *s)
{
	table_end_row(t);
	table_add(t, CELL_HEADING, "event");
	table_add(t, CELL_HEADING, "kind");
	table_add(t, CELL_HEADING, "asked for by");
	table_add(t, CELL_HEADING | CELL_RIGHT, "users");
	table_add(t, CELL_HEADING | CELL_RIGHT, "group");
	table_add(t, CELL_HEADING, "state");
	table_end_row(t);

	for (size_t i = 0; i < s->n_events; i++) {
		const struct cgperf_event *event = s->events[i];

		table_add(t, CELL_LEFT, "%s", event->name);
		table_add(t, CELL_LEFT, "%s", event->kind);
		table_add(t, CELL_LEFT, "%s", event->configured ? "configuration" : "client");
		table_add(t, CELL_RIGHT, "%u", event->users);
		table_add(t, CELL_RIGHT, "%s", event->group ? format_count(event->group).text : "");
		table_add(t, CELL_LEFT, "%s%s%s", event->supported ? "counting" : "not supported",
			  event->reason ? ": " : "", event->reason ?: "");
		table_end_row(t);
	}
}

int verb_status(int argc, char **argv)
{
	_cleanup_(table_clear) struct table facts = { 0 }, events = { 0 };
	_cleanup_(session_clear) struct session session = { 0 };
	_cleanup_(buffer_clear) struct buffer text = { 0 };
	int r;

	next_option(argc, argv, &syntax);
	if (optind < argc)
		usage_error("unexpected argument '%s'", argv[optind]);

	r = session_open(&session, NULL);
	if (r < 0)
		return r;
	if (arg_json)
		return write_line(stdout, session.status->json);

	add_facts(&facts, session.status);
	add_events(&events, session.status);
	table_render(&facts, &text);
	table_render(&events, &text);
	return write_text(stdout, &text);
}
