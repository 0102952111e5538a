/* SPDX-License-Identifier: MIT */

#include <inttypes.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/escape.h"
#include "common/log.h"

/* A site may log so many messages at once, and after that one in each interval. */
#define BURST 50
#define INTERVAL_NS (10 * NSEC_PER_SEC)

/* Of a service's message or field. Users choose the length of paths. */
#define MAX_TEXT_SIZE 4096

static bool is_service;
static int journal_fd = -1;

static pthread_mutex_t sites_lock = PTHREAD_MUTEX_INITIALIZER;
static struct log_site *dropping_sites;

struct entry {
	const struct log_site *site;
	const struct log_field *fields;
	int priority, error;
	uint64_t n_dropped;
	const char *message; /* Escaped. */
};

bool log_debug_enabled(void)
{
	return getenv("CGPERF_DEBUG") != NULL;
}

/* The result has no line break, so it can neither end its journal field nor start another. */
static void put_text(struct buffer *out, const char *text)
{
	size_t end = out->size + MAX_TEXT_SIZE, n_cut;

	terminal_escape(out, text);
	if (!is_service || out->failed || out->size <= end)
		return;

	while ((out->data[end] & 0xc0) == 0x80)
		end--;
	n_cut = out->size - end;
	out->size = end;
	buffer_printf(out, "... (%zu more bytes)", n_cut);
}

/* Not sd_journal_send(): this file is also part of libcgperf, which does without libsystemd. */
static bool send_to_journal(const struct entry *e)
{
	static const struct sockaddr_un journal = { AF_UNIX, "/run/systemd/journal/socket" };
	_cleanup_(buffer_clear) struct buffer b = { 0 };

	buffer_printf(&b,
		      "MESSAGE=%s\nPRIORITY=%d\nSYSLOG_FACILITY=%d\nSYSLOG_IDENTIFIER=", e->message,
		      e->priority, LOG_FAC(LOG_DAEMON));
	put_text(&b, program_invocation_short_name);
	buffer_printf(&b, "\nCODE_FILE=%s\nCODE_LINE=%u\nCODE_FUNC=%s\n",
		      e->site->file + strspn(e->site->file, "./"), e->site->line,
		      e->site->function);
	if (e->error != 0)
		buffer_printf(&b, "ERRNO=%d\n", abs(e->error));
	if (e->n_dropped > 0)
		buffer_printf(&b, "N_DROPPED=%" PRIu64 "\n", e->n_dropped);

	for (const struct log_field *field = e->fields; field && field->name; field++) {
		buffer_printf(&b, "%s=", field->name);
		if (field->text)
			put_text(&b, field->text);
		else
			buffer_put_u64(&b, field->number);
		buffer_putc(&b, '\n');
	}

	return !b.failed && sendto(journal_fd, b.data, b.size, MSG_NOSIGNAL,
				   (const struct sockaddr *)&journal, sizeof(journal)) >= 0;
}

static void emit(const struct entry *e)
{
	if (journal_fd < 0 || !send_to_journal(e))
		fprintf(stderr, "%s: %s\n", program_invocation_short_name, e->message);
}

enum admission {
	DROPPED,
	ADMITTED,
	ADMITTED_LAST, /* Another one now would be dropped. */
};

static enum admission admit(struct log_site *site, uint64_t *ret_n_dropped)
{
	uint64_t now = now_ns(), horizon = now + (BURST - 1) * INTERVAL_NS;
	enum admission admission = DROPPED;

	pthread_mutex_lock(&sites_lock);
	if (site->paid_until_ns <= horizon) {
		site->paid_until_ns = MAX(site->paid_until_ns, now) + INTERVAL_NS;
		admission = site->paid_until_ns <= horizon ? ADMITTED : ADMITTED_LAST;
		*ret_n_dropped = site->n_dropped;
		site->n_dropped = 0;
	} else {
		site->n_dropped++;
		if (!site->listed) {
			site->next = dropping_sites;
			site->listed = true;
			dropping_sites = site;
		}
	}
	pthread_mutex_unlock(&sites_lock);
	return admission;
}

void log_at(struct log_site *site, const struct log_field *fields, int priority, int error,
	    const char *format, ...)
{
	_cleanup_(buffer_clear) struct buffer text = { 0 }, line = { 0 };
	struct entry entry = { site, fields, priority, error };
	enum admission admission = ADMITTED;
	int saved_errno = errno;
	va_list ap;

	if (priority == LOG_DEBUG)
		admission = log_debug_enabled() ? ADMITTED : DROPPED;
	else if (is_service)
		admission = admit(site, &entry.n_dropped);
	if (admission == DROPPED)
		return;

	errno = abs(error);
	va_start(ap, format);
	buffer_vprintf(&text, format, ap);
	va_end(ap);

	put_text(&line, text.failed ? format : text.data);
	if (entry.n_dropped > 0)
		buffer_printf(&line, " (%" PRIu64 " like it were dropped)", entry.n_dropped);
	else if (admission == ADMITTED_LAST)
		buffer_puts(&line, " (more like it will be dropped for a while)");

	entry.message = line.failed ? format : line.data;
	emit(&entry);
	errno = saved_errno;
}

/* For the sites that had no later message to say so. */
static void report_dropped(void)
{
	pthread_mutex_lock(&sites_lock);
	for (const struct log_site *site = dropping_sites; site; site = site->next) {
		char message[128];

		snprintf(message, sizeof(message), "%" PRIu64 " messages of %s() were dropped",
			 site->n_dropped, site->function);
		if (site->n_dropped > 0)
			emit(&(struct entry){ site, NULL, LOG_NOTICE, 0, site->n_dropped,
					      message });
	}
	pthread_mutex_unlock(&sites_lock);
}

/* The variable alone is not enough: a child inherits it even if its output goes elsewhere. */
static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	char own[64];
	struct stat st;

	if (!stream || fstat(STDERR_FILENO, &st) < 0)
		return false;
	snprintf(own, sizeof(own), "%ju:%ju", (uintmax_t)st.st_dev, (uintmax_t)st.st_ino);
	return streq(stream, own);
}

void log_setup_service(void)
{
	is_service = true;
	if (stderr_is_journal())
		journal_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	(void)atexit(report_dropped);
}

void set_message(char **ret_message, int error, const char *format, ...)
{
	struct buffer text = { 0 };
	va_list ap;

	if (!ret_message)
		return;

	errno = abs(error);
	va_start(ap, format);
	buffer_vprintf(&text, format, ap);
	va_end(ap);

	free(*ret_message);
	*ret_message = buffer_take(&text);
}
