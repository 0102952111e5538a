/* SPDX-License-Identifier: MIT */

#include "cli/table.h"
#include "cli/format.h"
#include "common/escape.h"

/* `cells` holds one record after another: a byte of flags, the text, and a NUL. */
#define CELL_LINE (1 << 6) /* Text for the end of the line, and then a new line. */

struct column {
	size_t width, gap;
	bool used;
};

void table_clear(struct table *t)
{
	buffer_clear(&t->cells);
	*t = (struct table){ 0 };
}

static void add_text(struct table *t, unsigned int flags, const char *text)
{
	buffer_putc(&t->cells, (char)flags);
	terminal_escape(&t->cells, text);
	buffer_putc(&t->cells, '\0');

	t->column = flags & CELL_LINE ? 0 : t->column + 1;
	t->n_columns = MAX(t->n_columns, t->column);
}

static _printf_(3, 0) void add_formatted(struct table *t, unsigned int flags, const char *format,
					 va_list ap)
{
	_cleanup_(buffer_clear) struct buffer text = { 0 };

	buffer_vprintf(&text, format, ap);
	t->cells.failed |= text.failed;
	add_text(t, flags, text.data ?: "");
}

void table_add(struct table *t, unsigned int flags, const char *format, ...)
{
	va_list ap;

	va_start(ap, format);
	add_formatted(t, flags, format, ap);
	va_end(ap);
}

void table_skip(struct table *t, size_t n_cells)
{
	while (n_cells-- > 0)
		add_text(t, CELL_LEFT, "");
}

void table_end_row(struct table *t)
{
	add_text(t, CELL_LINE, "");
}

void table_add_line(struct table *t, const char *format, ...)
{
	va_list ap;

	va_start(ap, format);
	add_formatted(t, CELL_LINE, format, ap);
	va_end(ap);
}

static size_t next_record(const struct table *t, size_t offset)
{
	return offset + 2 + strlen(t->cells.data + offset + 1);
}

static void measure_columns(const struct table *t, struct column *columns)
{
	struct column *column = columns;

	for (size_t i = 0; i < t->cells.size; i = next_record(t, i)) {
		const char *text = t->cells.data + i + 1;
		char flags = t->cells.data[i];

		if (*text && !(flags & CELL_LINE)) {
			size_t width = text_width(text);

			column->width = MAX(column->width, width);
			column->gap = flags & CELL_CLOSE ? 1 : 2;
			column->used |= !(flags & CELL_HEADING);
		}
		column = flags & CELL_LINE ? columns : column + 1;
	}
}

void table_render(const struct table *t, struct buffer *out)
{
	_cleanup_free_ struct column *columns = calloc(t->n_columns + 1, sizeof(*columns));
	const struct column *column = columns;
	size_t spaces = 0; /* Owed before the next text, so that no line ends in any. */
	bool first = true;

	if (!columns || t->cells.failed) {
		out->failed = true;
		return;
	}
	measure_columns(t, columns);

	for (size_t i = 0; i < t->cells.size; i = next_record(t, i)) {
		const char *text = t->cells.data + i + 1;
		char flags = t->cells.data[i];

		if (flags & CELL_LINE) {
			buffer_printf(out, "%s\n", text);
			column = columns;
			spaces = 0;
			first = true;
			continue;
		}

		if (column->used) {
			size_t padding = column->width - text_width(text);

			spaces += (first ? 0 : column->gap) + (flags & CELL_RIGHT ? padding : 0);
			if (*text) {
				buffer_printf(out, "%*s%s", (int)spaces, "", text);
				spaces = 0;
			}
			spaces += flags & CELL_RIGHT ? 0 : padding;
			first = false;
		}
		column++;
	}
}
