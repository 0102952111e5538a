/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/buffer.h"

/*
 * Text in columns, each as wide as its widest cell. A column with nothing but its heading is left
 * out. All text is made safe for a terminal. A zeroed struct is an empty table.
 */
struct table {
	struct buffer cells;
	size_t column, n_columns;
};

enum cell_flags {
	CELL_LEFT = 0,
	CELL_RIGHT = 1 << 0,
	CELL_HEADING = 1 << 1,
	CELL_CLOSE = 1 << 2, /* One space before it rather than two. */
};

void table_clear(struct table *t);

void table_add(struct table *t, unsigned int flags, const char *format, ...) _printf_(3, 4);
void table_skip(struct table *t, size_t n_cells);
void table_end_row(struct table *t);

/* A whole line, which takes no part in the columns. */
void table_add_line(struct table *t, const char *format, ...) _printf_(2, 3);

void table_render(const struct table *t, struct buffer *out);
