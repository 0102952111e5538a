/* SPDX-License-Identifier: MIT */

/* cgperf doctor: runs the checks and the kernel's reproducers, and prints what they found. */

#include "cli/cli.h"
#include "cli/doctor/prerequisites.h"
#include "cli/verbs.h"
#include "common/escape.h"
#include "common/json-writer.h"
#include "kernel/reproducers/faults.h"

#define INDENT 34
#define WIDTH 100

static const struct option options[] = { COMMON_OPTIONS };
static const struct syntax syntax = {
	"Usage: cgperf doctor [OPTIONS]\n\n"
	"Checks what cgperfd needs of this machine, and whether the kernel keeps perf's times\n"
	"right. Needs root, but no daemon. The exit status is 1 if a prerequisite is missing.\n\n"
	"Options:\n" COMMON_HELP,
	options,
};

/* The fault is NULL for a prerequisite. */
struct check {
	const char *name;
	const struct fault *fault;
	struct finding finding;
};

static void put_fix(struct buffer *out, const struct fault *fault)
{
	if (fault->upstream)
		buffer_printf(out, "upstream commit %s", fault->upstream);
	else
		buffer_printf(out, "cgperf's kernel/patches/*/*-%s.patch", fault->name);
}

static void put_detail(struct buffer *out, const struct check *check)
{
	const struct fault *fault = check->fault;

	if (fault && check->finding.verdict != VERDICT_SKIPPED)
		buffer_printf(out, "Expected %s.\nSaw: ", fault->expected);
	buffer_puts(out, check->finding.observed);
	if (!fault)
		return;

	buffer_puts(out, check->finding.verdict == VERDICT_AFFECTED ? ".\nIt touches "
								    : ".\nIt would touch ");
	if (fault->effect)
		buffer_printf(out, "cgperf: %s. Fix: ", fault->effect);
	else
		buffer_puts(out, "only other tools. Fix: ");
	put_fix(out, fault);
}

/* Fills the lines to the right of the name and the verdict. */
static void put_wrapped(struct buffer *out, char *text)
{
	for (char *line; (line = strsep(&text, "\n"));) {
		size_t column = INDENT;

		for (const char *word; (word = strsep(&line, " ")); column += strlen(word)) {
			if (column > INDENT && column + 1 + strlen(word) > WIDTH) {
				buffer_printf(out, "\n%*s", INDENT, "");
				column = INDENT;
			} else if (column > INDENT) {
				buffer_putc(out, ' ');
				column++;
			}
			terminal_escape(out, word);
		}
		buffer_printf(out, "\n%*s", text ? INDENT : 0, "");
	}
}

static void put_json(struct buffer *out, const struct check *check, char *detail)
{
	for (char *newline = detail; (newline = strchr(newline, '\n'));)
		*newline = ' ';

	json_begin_object(out, NULL);
	json_put_string(out, "name", check->name);
	json_put_string(out, "result", verdict_name(check->finding.verdict));
	json_put_string(out, "detail", detail);
	json_put_string(out, "kind", check->fault ? "fault" : "prerequisite");
	if (check->fault) {
		_cleanup_(buffer_clear) struct buffer fix = { 0 };

		put_fix(&fix, check->fault);
		out->failed |= fix.failed;
		json_put_bool(out, "touches_cgperf", check->fault->effect);
		json_put_optional_string(out, "fix", fix.data);
	}
	json_end_object(out);
}

/* Text is printed as it comes. JSON is collected in `json`, and printed whole or not at all. */
static int report(struct buffer *json, const struct check *check)
{
	_cleanup_(buffer_clear) struct buffer detail = { 0 }, text = { 0 };

	put_detail(&detail, check);
	if (detail.failed)
		return log_oom();
	if (arg_json) {
		put_json(json, check, detail.data);
		return 0;
	}

	buffer_printf(&text, "%-24s%-*s", check->name, INDENT - 24,
		      verdict_name(check->finding.verdict));
	put_wrapped(&text, detail.data);
	return write_text(stdout, &text);
}

int verb_doctor(int argc, char **argv)
{
	_cleanup_(buffer_clear) struct buffer out = { 0 };
	unsigned missing = 0, skipped = 0, found = 0, touching = 0;
	int r;

	next_option(argc, argv, &syntax);
	if (optind < argc)
		usage_error("unexpected argument '%s'", argv[optind]);

	if (arg_json) {
		json_begin_object(&out, NULL);
		json_begin_array(&out, "checks");
	}

	for (const struct prerequisite *p = prerequisites; p->name; p++) {
		struct check check = { .name = p->name };

		p->check(&check.finding);
		missing += check.finding.verdict == VERDICT_AFFECTED;
		r = report(&out, &check);
		if (r < 0)
			return r;
	}

	for (const struct fault *fault = faults; fault->name; fault++) {
		struct check check = { .name = fault->name, .fault = fault };

		fault_check(fault, false, &check.finding);
		skipped += check.finding.verdict == VERDICT_SKIPPED;
		found += check.finding.verdict == VERDICT_AFFECTED;
		touching += check.finding.verdict == VERDICT_AFFECTED && fault->effect;
		r = report(&out, &check);
		if (r < 0)
			return r;
	}

	if (arg_json) {
		json_end_array(&out);
		json_end_object(&out);
		buffer_putc(&out, '\n');
	} else {
		buffer_printf(
			&out,
			"\nPrerequisites missing: %u. Kernel faults found: %u (touching cgperf: "
			"%u), not tried: %u.\n",
			missing, found, touching, skipped);
	}
	r = write_text(stdout, &out);
	if (r < 0)
		return r;
	return missing > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
