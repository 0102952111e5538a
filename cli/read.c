/* SPDX-License-Identifier: MIT */

/* cgperf read: prints the totals so far. */

#include "cli/cli.h"
#include "cli/report/notes.h"
#include "cli/report/text.h"
#include "cli/verbs.h"

static const struct syntax syntax = {
	.help = "Usage: cgperf read [OPTIONS] [TARGET...]\n\n"
		"Print the totals so far of each TARGET, or of every cgroup. A TARGET is a cgroup\n"
		"path, a container's name or id prefix, a pod or a systemd unit, and its totals\n"
		"include all that is or was below it.\n\n"
		"  -r, --recursive          Follow each TARGET with its descendants\n"
		"  -A, --per-cpu            Show each CPU's part\n" COMMON_HELP,
	.options =
		(const struct option[]){
			{ "recursive", no_argument, NULL, 'r' },
			{ "per-cpu", no_argument, NULL, 'A' },
			COMMON_OPTIONS,
		},
};

int verb_read(int argc, char **argv)
{
	_cleanup_(cgperf_reading_freep) struct cgperf_reading *reading = NULL;
	_cleanup_(session_clear) struct session session = { 0 };
	_cleanup_(buffer_clear) struct buffer text = { 0 };
	struct cgperf_read_options options = CGPERF_READ_OPTIONS();
	struct report report = { .session = &session };
	int option, r;

	while ((option = next_option(argc, argv, &syntax)) >= 0)
		options.flags |= option == 'r' ? CGPERF_READ_RECURSIVE : CGPERF_READ_PER_CPU;
	options.targets = target_operands(argc, argv);

	/* JSON has no notes, and so no use for the daemon's status. */
	r = arg_json ? connect_to_daemon(&session.connection) : session_open(&session, NULL);
	if (r < 0)
		return r;

	r = check_call(session.connection, cgperf_read(session.connection, &options, &reading));
	if (r < 0)
		return r;
	if (reading->n_cgroups == 0)
		log_warning(
			"no cgroup is delegated to you; root and the group cgperf see them all");
	if (arg_json)
		return write_reading(stdout, reading);

	report.reading = reading;
	report.short_ids = isatty(STDOUT_FILENO);
	report.survey = !options.targets || (options.flags & CGPERF_READ_RECURSIVE);
	report_put_table(&report, &text);
	report_put_notes(&report, &text);
	return write_text(stdout, &text);
}
