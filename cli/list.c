/* SPDX-License-Identifier: MIT */

/* cgperf list: prints the events that the machine offers. */

#include "cli/cli.h"
#include "cli/table.h"
#include "cli/verbs.h"

DEFINE_CLEANUP(struct cgperf_event_list *, cgperf_event_list_free)

static const struct syntax syntax = {
	.help = "Usage: cgperf list [OPTIONS] [PATTERN]\n\n"
		"List the events that this machine offers, for use with -e. PATTERN is a glob or\n"
		"a part of a name, in either letter case.\n\n" COMMON_HELP,
	.options = (const struct option[]){ COMMON_OPTIONS },
};

static const char *state_of(const struct cgperf_available_event *event)
{
	if (event->counting)
		return "counting";
	return event->supported > 0    ? "available"
	       : event->supported == 0 ? "not supported"
				       : "untried";
}

static void add_event(struct table *t, const struct cgperf_available_event *event)
{
	_cleanup_(buffer_clear) struct buffer about = { 0 };

	buffer_puts(&about, event->description ?: "");
	for (const char *const *alias = event->aliases; *alias; alias++)
		buffer_printf(&about, "%s%s%s",
			      alias > event->aliases ? ", "
			      : about.size > 0       ? " (also "
						     : "(also ",
			      *alias, alias[1] ? "" : ")");
	t->cells.failed |= about.failed;

	table_add(t, CELL_LEFT, "%s", event->name);
	table_add(t, CELL_LEFT, "%s", event->category);
	table_add(t, CELL_LEFT, "%s", state_of(event));
	table_add(t, CELL_LEFT, "%s", about.data ?: "");
	table_end_row(t);
}

int verb_list(int argc, char **argv)
{
	_cleanup_(cgperf_event_list_freep) struct cgperf_event_list *list = NULL;
	_cleanup_(buffer_clear) struct buffer text = { 0 };
	_cleanup_(cgperf_freep) struct cgperf *c = NULL;
	_cleanup_(table_clear) struct table t = { 0 };
	const char *pattern;
	int r;

	next_option(argc, argv, &syntax);
	if (argc - optind > 1)
		usage_error("there can be only one PATTERN; put a glob in quotes");
	pattern = argv[optind];

	r = connect_to_daemon(&c);
	if (r < 0)
		return r;
	r = check_call(c, cgperf_list_events(c, pattern, &list));
	if (r < 0)
		return r;

	if (arg_json)
		return write_line(stdout, list->json);
	if (pattern && list->n_events == 0)
		return log_error_errno(
			ENOENT, "no event matches '%s'; 'cgperf list' shows them all", pattern);

	table_add(&t, CELL_HEADING, "event");
	table_add(&t, CELL_HEADING, "category");
	table_add(&t, CELL_HEADING, "state");
	table_add(&t, CELL_HEADING, "description");
	table_end_row(&t);
	for (size_t i = 0; i < list->n_events; i++)
		add_event(&t, list->events[i]);

	table_render(&t, &text);
	return write_text(stdout, &text);
}
