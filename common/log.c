/* SPDX-License-Identifier: MIT */

/* Formats messages, limits their rate in a service, and prints them on standard error. */

#include <inttypes.h>
#include <pthread.h>

#include "common/escape.h"
#include "common/log.h"

/* Each place in the code may log a burst of messages, and after that one in each interval. */
#define BURST 50
#define INTERVAL_NS (10 * NSEC_PER_SEC)

/* A service cuts a message or field to this size, because users choose the length of paths. */
#define MAX_TEXT_SIZE 4096

static bool is_service;
static log_sender sender;

static pthread_mutex_t sites_lock = PTHREAD_MUTEX_INITIALIZER;
static struct log_site *dropping_sites;

bool log_debug_enabled(void)
{
	return getenv("CGPERF_DEBUG") != NULL;
}

void log_put_text(struct buffer *out, const char *text)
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

static void emit(const struct log_entry *e)
{
	if (!sender || sender(e) < 0)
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
	struct log_entry entry = { site, fields, priority, error };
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

	log_put_text(&line, text.failed ? format : text.data);
	if (entry.n_dropped > 0)
		buffer_printf(&line, " (%" PRIu64 " like it were dropped)", entry.n_dropped);
	else if (admission == ADMITTED_LAST)
		buffer_puts(&line, " (more like it will be dropped for a while)");

	entry.message = line.failed ? format : line.data;
	emit(&entry);
	errno = saved_errno;
}

/* At exit, reports the dropped messages that no later message has reported. */
static void report_dropped(void)
{
	pthread_mutex_lock(&sites_lock);
	for (const struct log_site *site = dropping_sites; site; site = site->next) {
		char message[128];

		snprintf(message, sizeof(message), "%" PRIu64 " messages of %s() were dropped",
			 site->n_dropped, site->function);
		if (site->n_dropped > 0)
			emit(&(struct log_entry){ site, NULL, LOG_NOTICE, 0, site->n_dropped,
						  message });
	}
	pthread_mutex_unlock(&sites_lock);
}

void log_become_service(log_sender send)
{
	is_service = true;
	sender = send;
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
