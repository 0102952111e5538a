/* SPDX-License-Identifier: MIT */

#include "common/log.h"
#include "common/escape.h"

bool log_debug_enabled(void)
{
	return getenv("CGPERF_DEBUG") != NULL;
}

void log_full(int priority, int error, const char *format, ...)
{
	_cleanup_(buffer_clear) struct buffer text = { 0 }, line = { 0 };
	int saved_errno = errno;
	va_list ap;

	if (priority == LOG_DEBUG && !log_debug_enabled())
		return;

	errno = abs(error);
	va_start(ap, format);
	buffer_vprintf(&text, format, ap);
	va_end(ap);

	terminal_escape(&line, text.failed ? format : text.data);
	fprintf(stderr, "%s: %s\n", program_invocation_short_name,
		line.failed ? format : line.data);
	errno = saved_errno;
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
