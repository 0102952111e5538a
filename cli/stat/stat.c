/* SPDX-License-Identifier: MIT */

/* cgperf stat. The daemon counts all the time, so a measurement is two readings' difference. */

#include <inttypes.h>

#include "cli/cli.h"
#include "cli/report/csv.h"
#include "cli/report/notes.h"
#include "cli/report/text.h"
#include "cli/stat/child.h"
#include "cli/stat/options.h"
#include "cli/stat/scope.h"
#include "cli/targets.h"
#include "cli/ticker.h"
#include "cli/verbs.h"

struct measurement {
	struct stat_options options;
	struct session session;
	struct targets targets;
	struct child child;
	struct scope scope;
	struct buffer command_line; /* Only if the command is what is counted. */
	FILE *output;
	int signal_fd;

	struct cgperf_reading *last;
	uint64_t start_ns; /* Of the first reading, by the daemon's clock. */
	uint64_t n_printed;
	struct buffer notes; /* The longest notes of any interval, to be printed at the end. */
};

static void measurement_clear(struct measurement *m)
{
	child_clear(&m->child);
	scope_clear(&m->scope);
	if (m->options.output)
		fclosep(&m->output);
	closep(&m->signal_fd);
	cgperf_reading_free(m->last);
	buffer_clear(&m->notes);
	buffer_clear(&m->command_line);
	targets_clear(&m->targets);
	session_clear(&m->session);
	stat_options_clear(&m->options);
}

static int take_reading(struct measurement *m, struct cgperf_reading **ret)
{
	struct cgperf_read_options options =
		CGPERF_READ_OPTIONS(.flags = CGPERF_READ_BY_PATH | CGPERF_READ_ALLOW_MISSING,
				    .targets = (const char *const *)m->targets.paths,
				    .events = m->session.events);

	if (m->options.recursive)
		options.flags |= CGPERF_READ_RECURSIVE;
	if (m->options.per_cpu)
		options.flags |= CGPERF_READ_PER_CPU;
	if (m->options.separator || !m->targets.has_root)
		options.flags |= CGPERF_READ_NO_IDLE;
	return check_call(m->session.connection, cgperf_read(m->session.connection, &options, ret));
}

static struct number format_seconds(uint64_t ns)
{
	return number_printf("%" PRIu64 ".%09" PRIu64, ns / NSEC_PER_SEC, ns % NSEC_PER_SEC);
}

static int print_counts(struct measurement *m, const struct cgperf_reading *delta)
{
	_cleanup_(buffer_clear) struct buffer text = { 0 }, notes = { 0 };
	const struct stat_options *o = &m->options;
	struct number seconds = format_seconds(delta->time_ns - m->start_ns);
	const struct report report = {
		.session = &m->session,
		.reading = delta,
		.survey = o->recursive || (m->targets.matched && m->targets.n_paths > 1),
		.command = m->command_line.data,
		.timestamp = o->interval_ns > 0 ? seconds.text : NULL,
		.continued = m->n_printed > 0,
		.short_ids = isatty(fileno(m->output)),
	};

	if (arg_json)
		return write_reading(m->output, delta);

	if (o->separator) {
		report_put_csv(&report, o->separator, o->cgroups.data || o->recursive, &text);
		return write_text(m->output, &text);
	}

	report_put_table(&report, &text);
	if (!report.timestamp)
		buffer_printf(&text, "\n%18s seconds time elapsed\n", seconds.text);

	report_put_notes(&report, &notes);
	if (notes.size > m->notes.size) {
		buffer_clear(&m->notes);
		buffer_append(&m->notes, notes.data, notes.size);
	}
	return write_text(m->output, &text);
}

/* The first target that the reading lacks, or NULL. A reading has them in the order asked for. */
static const char *first_missing(const struct targets *targets,
				 const struct cgperf_reading *reading)
{
	char *const *path = targets->paths;

	for (size_t i = 0; *path && i < reading->n_cgroups; i++)
		path += streq(*path, reading->cgroups[i]->path);
	return *path;
}

/* Prints what has happened since the last time. */
static int report_progress(struct measurement *m)
{
	_cleanup_(cgperf_reading_freep) struct cgperf_reading *now = NULL, *delta = NULL;
	const char *missing;
	int r;

	r = take_reading(m, &now);
	if (r < 0)
		return r;
	if (cgperf_reading_diff(m->last, now, &delta) < 0)
		return log_oom();

	cgperf_reading_free(m->last);
	m->last = TAKE_PTR(now);

	r = print_counts(m, delta);
	m->n_printed++;

	/* With -I, a cgroup that is gone had its counts printed in earlier intervals. */
	missing = first_missing(&m->targets, delta);
	if (r == 0 && missing && m->options.interval_ns == 0)
		return log_error_errno(ENOENT,
				       "%s was removed, and cgperfd no longer has its counts; use "
				       "-I, or have cgperfd keep removed cgroups for longer",
				       missing);
	return r;
}

/* Returns true when the command has ended or, without a command, at a signal to end. */
static bool wait_for_end(struct measurement *m, uint64_t deadline)
{
	do {
		struct signalfd_siginfo info = wait_until(m->signal_fd, -1, -1, deadline);
		int signo = (int)info.ssi_signo;
		bool asked_to_end = signo != 0 && signo != SIGCHLD;

		if (m->options.command ? child_has_ended(&m->child) : asked_to_end)
			return true;

		/* The command decides whether to end. Ctrl-C has reached it already. */
		if (asked_to_end && (info.ssi_code != SI_KERNEL || signo == SIGHUP)) {
			assert(m->child.pid > 0);
			kill(m->child.pid, signo);
		}
	} while (now_ns() < deadline);
	return false;
}

static int count(struct measurement *m, uint64_t start)
{
	const struct stat_options *o = &m->options;
	uint64_t end = o->timeout_ns > 0 ? start + o->timeout_ns : NEVER;
	bool over;

	do {
		uint64_t tick = o->interval_ns ? next_tick(start, o->interval_ns, now_ns()) : NEVER;
		int r;

		over = wait_for_end(m, MIN(tick, end)) || end <= tick;
		r = report_progress(m);
		if (r < 0)
			return r;
	} while (!over && m->n_printed != o->interval_count);

	if (!arg_json && !o->separator)
		buffer_putc(&m->notes, '\n');
	return write_text(m->output, &m->notes);
}

static int find_named_targets(struct measurement *m)
{
	char root[] = "/";
	_cleanup_free_ const char **names = targets_split(m->options.cgroups.data ?: root);

	if (!names)
		return log_oom();
	return targets_resolve(&m->targets, m->session.connection, names, m->options.recursive);
}

static int make_target_for_command(struct measurement *m, char **command)
{
	_cleanup_free_ char *pattern = NULL;
	int r;

	for (char **word = command; *word; word++)
		buffer_printf(&m->command_line, "%s%s", *word, word[1] ? " " : "");

	r = scope_create(&m->scope, m->child.pid, m->session.status->cgroup_root);
	if (r < 0)
		return r;

	r = targets_try(&m->targets, m->session.connection, m->scope.path);
	if (r != 0)
		return r;

	/* From within a cgroup namespace, only the end of the daemon's path can be known. */
	pattern = str_printf(".*/%s", m->scope.name);
	if (!pattern)
		return log_oom();
	return targets_resolve(&m->targets, m->session.connection,
			       (const char *[]){ pattern, NULL }, false);
}

static int open_output(struct measurement *m)
{
	const struct stat_options *o = &m->options;

	if (!o->output) {
		m->output = arg_json ? stdout : stderr;
		return 0;
	}

	m->output = fopen(o->output, o->append ? "ae" : "we");
	if (!m->output)
		return log_error_errno(errno, "cannot write to %s: %m", o->output);

	/* As perf does, so that scripts which skip two lines skip no counts. */
	if (!arg_json)
		fprintf(m->output, "# started on %s\n", ctime(&(time_t){ time(NULL) }));
	return 0;
}

/* Everything that can fail comes before the output is truncated and the command is let go. */
static int prepare(struct measurement *m)
{
	const struct stat_options *o = &m->options;
	bool own_cgroup = o->command && !o->cgroups.data && !o->all;
	sigset_t mask, broken_pipe;
	int r;

	r = session_open(&m->session, o->events.data);
	if (r < 0)
		return r;
	r = own_cgroup ? 0 : find_named_targets(m);
	if (r < 0)
		return r;

	m->signal_fd = catch_signals(SIGCHLD, &mask);
	if (m->signal_fd < 0)
		return m->signal_fd;

	if (!o->command)
		return open_output(m);

	/* If the output closes, the command must still be waited for and its cgroup removed. */
	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	sigprocmask(SIG_BLOCK, &broken_pipe, NULL);

	r = child_fork(&m->child, o->command, &mask);
	if (r < 0)
		return r;
	r = own_cgroup ? make_target_for_command(m, o->command) : 0;
	if (r < 0)
		return r;
	return open_output(m);
}

int verb_stat(int argc, char **argv)
{
	_cleanup_(measurement_clear) struct measurement m = { .child.fd = -1, .signal_fd = -1 };
	uint64_t start;
	bool cut_short;
	int r;

	r = stat_options_parse(&m.options, argc, argv);
	if (r < 0)
		return r;
	r = prepare(&m);
	if (r < 0)
		return r;

	start = now_ns();
	r = take_reading(&m, &m.last);
	if (r < 0)
		return r;
	m.start_ns = m.last->time_ns;

	/* Intervals start at the first reading, unless the daemon is in another time namespace. */
	if (m.start_ns > start && m.start_ns <= now_ns())
		start = m.start_ns;

	if (m.options.command && child_release(&m.child) < 0)
		return m.child.status;

	r = count(&m, start);

	/* The command is ended at the time limit, but left to finish if counting has failed. */
	cut_short = r >= 0 && !child_has_ended(&m.child);
	if (cut_short)
		kill(m.child.pid, SIGTERM);
	if (m.child.pid > 0)
		wait_for_end(&m, NEVER);

	if (cut_short && m.child.status == EXIT_SIGNAL_BASE + SIGTERM)
		return r;
	return m.child.status ?: r;
}
