/* SPDX-License-Identifier: MIT */

/* Breaks text into lines with a hanging indent. */

#include "cli/doctor/wrap.h"
#include "cli/format.h"
#include "common/escape.h"

void put_wrapped(struct buffer *out, const char *text, size_t indent, size_t width)
{
	_cleanup_(buffer_clear) struct buffer escaped = { 0 };
	size_t column = indent;
	char *rest;

	terminal_escape(&escaped, text);
	out->failed |= escaped.failed;

	rest = escaped.data;
	for (const char *word; (word = strsep(&rest, " ")); column += text_width(word)) {
		if (column > indent && column + 1 + text_width(word) > width) {
			buffer_printf(out, "\n%*s", (int)indent, "");
			column = indent;
		} else if (column > indent) {
			buffer_putc(out, ' ');
			column++;
		}
		buffer_puts(out, word);
	}
	buffer_putc(out, '\n');
}
