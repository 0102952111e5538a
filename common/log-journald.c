/* SPDX-License-Identifier: MIT */

/*
 * Sends a service's messages to journald, with their fields. It is a file of its own so that only
 * the programs that call log_setup_service() need libsystemd.
 */

#define SD_JOURNAL_SUPPRESS_LOCATION

#include <inttypes.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>

#include "common/log.h"

#define MAX_FIELDS 16

/* Adds one NAME=VALUE to the NUL-separated list. */
#define put_field(fields, format, ...) buffer_printf(fields, format "%c", __VA_ARGS__, '\0')

static int send_to_journald(const struct log_entry *e)
{
	_cleanup_(buffer_clear) struct buffer fields = { 0 };
	struct iovec parts[MAX_FIELDS];
	int n = 0;

	put_field(&fields, "MESSAGE=%s", e->message);
	put_field(&fields, "PRIORITY=%d", e->priority);
	put_field(&fields, "SYSLOG_FACILITY=%d", LOG_FAC(LOG_DAEMON));
	put_field(&fields, "SYSLOG_IDENTIFIER=%s", program_invocation_short_name);
	put_field(&fields, "CODE_FILE=%s", e->site->file + strspn(e->site->file, "./"));
	put_field(&fields, "CODE_LINE=%u", e->site->line);
	put_field(&fields, "CODE_FUNC=%s", e->site->function);
	if (e->error != 0)
		put_field(&fields, "ERRNO=%d", abs(e->error));
	if (e->n_dropped > 0)
		put_field(&fields, "N_DROPPED=%" PRIu64, e->n_dropped);

	for (const struct log_field *field = e->fields; field && field->name; field++) {
		buffer_printf(&fields, "%s=", field->name);
		if (field->text)
			log_put_text(&fields, field->text);
		else
			buffer_put_u64(&fields, field->number);
		buffer_putc(&fields, '\0');
	}
	if (fields.failed)
		return -ENOMEM;

	for (char *s = fields.data; *s; s += strlen(s) + 1) {
		assert(n < MAX_FIELDS);
		parts[n++] = (struct iovec){ s, strlen(s) };
	}
	return sd_journal_sendv(parts, n);
}

/* $JOURNAL_STREAM alone is not enough: a child inherits it even if its output goes elsewhere. */
static bool stderr_is_journald(void)
{
	char own[64];
	struct stat st;

	if (fstat(STDERR_FILENO, &st) < 0)
		return false;
	snprintf(own, sizeof(own), "%ju:%ju", (uintmax_t)st.st_dev, (uintmax_t)st.st_ino);
	return streq(getenv("JOURNAL_STREAM") ?: "", own);
}

void log_setup_service(void)
{
	log_become_service(stderr_is_journald() ? send_to_journald : NULL);
}
