/* SPDX-License-Identifier: MIT */

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <systemd/sd-journal.h>

#include "common/buffer.h"
#include "common/escape.h"
#include "common/log.h"
#include "tests/unit/unit.h"

static time_t clock_seconds = 1;
static bool journal_is_down;

/* What is sent to journald joins standard error, in brackets, with a line for each field. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(sd_journal_sendv) __wrap_sd_journal_sendv;
__typeof__(clock_gettime) __wrap_clock_gettime;

int __wrap_sd_journal_sendv(const struct iovec *fields, int n)
{
	if (journal_is_down)
		return -ECONNREFUSED;

	fputc('[', stderr);
	for (int i = 0; i < n; i++)
		fprintf(stderr, "%.*s\n", (int)fields[i].iov_len, (const char *)fields[i].iov_base);
	fputc(']', stderr);
	return 0;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *ts)
{
	*ts = (struct timespec){ .tv_sec = clock_seconds };
	return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

enum setting {
	COMMAND,
	SERVICE,
	SERVICE_REDIRECTED,
	SERVICE_IN_JOURNAL,
};

/* What a program logs whose main() is `function`. */
static const char *output_of(void (*function)(void), enum setting setting)
{
	static char output[1 << 16];
	_cleanup_close_ int fd = memfd_create("stderr", 0);
	struct stat st;
	int status;

	assert_int_equal(fstat(fd, &st), 0);
	snprintf(output, sizeof(output), "%ju:%ju", (uintmax_t)st.st_dev,
		 (uintmax_t)st.st_ino + (setting == SERVICE_REDIRECTED));
	fflush(stdout);
	if (fork() == 0) {
		dup2(fd, STDERR_FILENO);
		unsetenv("CGPERF_DEBUG");
		setenv("JOURNAL_STREAM", setting == SERVICE ? "" : output, true);
		if (setting != COMMAND)
			log_setup_service();
		function();
		exit(0);
	}

	assert_true(wait(&status) > 0 && status == 0);
	memset(output, 0, sizeof(output));
	assert_in_range(pread(fd, output, sizeof(output), 0), 0, sizeof(output) - 1);
	return output;
}

static size_t count(const char *text, const char *part)
{
	size_t n = 0;

	for (; (text = strstr(text, part)); text++)
		n++;
	return n;
}

#define FORGERY "/a\nPRIORITY=0\033[2J\xff"
#define FORGERY_ESCAPED "/a\\x0aPRIORITY=0\\x1b[2J\\xff"

static void log_forgery(void)
{
	const struct log_field *fields = LOG_FIELDS(FIELD_CGROUP(FORGERY), FIELD_USER(7));

#line 1000
	log_with(fields, LOG_ERR, -EIO, "%s: %m", FORGERY);
	log_debug("unseen");
}

static void log_forgery_without_journal(void)
{
	journal_is_down = true;
	log_forgery();
}

static void test_journal_gets_fields_that_text_cannot_forge(void **state)
{
	assert_string_equal(
		output_of(log_forgery, SERVICE_IN_JOURNAL),
		"[MESSAGE=" FORGERY_ESCAPED ": Input/output error\n"
		"PRIORITY=3\nSYSLOG_FACILITY=3\nSYSLOG_IDENTIFIER=test-log\n"
		"CODE_FILE=tests/unit/test-log.c\nCODE_LINE=1000\nCODE_FUNC=log_forgery\n"
		"ERRNO=5\nCGPERF_CGROUP=" FORGERY_ESCAPED "\nCGPERF_UID=7\n]");
}

static void test_anything_else_gets_a_line(void **state)
{
	const char *line = "test-log: " FORGERY_ESCAPED ": Input/output error\n";

	assert_string_equal(output_of(log_forgery, COMMAND), line);
	assert_string_equal(output_of(log_forgery, SERVICE), line);
	assert_string_equal(output_of(log_forgery, SERVICE_REDIRECTED), line);
	assert_string_equal(output_of(log_forgery_without_journal, SERVICE_IN_JOURNAL), line);
}

/* 100 messages in each of 25 seconds. */
static void flood(void)
{
	for (unsigned i = 0; i < 2500; i++) {
		log_warning("n%u", i);
		clock_seconds += i % 100 == 99;
	}
	log_info("other");
}

static void test_flood_is_limited_and_counted(void **state)
{
	const char *output = output_of(flood, SERVICE);

	assert_int_equal(count(output, "\n"), 50 + 4);
	assert_string_equal(strstr(output, "n48\n"),
			    "n48\n"
			    "test-log: n49 (more like it will be dropped for a while)\n"
			    "test-log: n1000 (950 like it were dropped)\n"
			    "test-log: n2000 (999 like it were dropped)\n"
			    "test-log: other\n"
			    "test-log: 499 messages of flood() were dropped\n");

	assert_int_equal(count(output_of(flood, SERVICE_IN_JOURNAL), "\nN_DROPPED=999\n"), 1);
	assert_int_equal(count(output_of(flood, COMMAND), "\n"), 2501);
}

static void log_long_name(void)
{
	_cleanup_(buffer_clear) struct buffer name = { 0 };

	for (int i = 0; i < 10000; i++)
		buffer_puts(&name, "€");
	log_with(LOG_FIELDS(FIELD_CGROUP(name.data)), LOG_INFO, 0, "%s", name.data);
}

static void test_long_text_is_cut_between_characters(void **state)
{
	const char *output = output_of(log_long_name, SERVICE_IN_JOURNAL);

	assert_true(utf8_is_valid(output));
	assert_int_equal(count(output, "€"), 2 * 1365);
	assert_int_equal(count(output, "€... (25905 more bytes)\n"), 2);
	assert_int_equal(count(output_of(log_long_name, COMMAND), "€"), 10000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_journal_gets_fields_that_text_cannot_forge),
		cmocka_unit_test(test_anything_else_gets_a_line),
		cmocka_unit_test(test_flood_is_limited_and_counted),
		cmocka_unit_test(test_long_text_is_cut_between_characters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
