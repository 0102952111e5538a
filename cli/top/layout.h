/* SPDX-License-Identifier: MIT */
#pragma once

/* Turns top's model into lines of text, for a screen or for a pipe. */

#include "cli/top/model.h"

struct top_layout {
	const struct top_model *model;
	bool ascii; /* The terminal has no UTF-8. */

	size_t name_width;
	size_t first_column, end_column; /* Those that fit. */
	size_t history_width;            /* May be 0. */
};

/* Fits the columns into a width, scrolling them so that the sorted one shows. SIZE_MAX: a pipe. */
void top_layout_fit(struct top_layout *l, size_t width);

/* Each appends one line, without its end. */
void top_layout_put_heading(const struct top_layout *l, bool upper, struct buffer *out);
void top_layout_put_row(const struct top_layout *l, const struct top_row *row, struct buffer *out);

/* Where on the line a column is, or TOP_SORT_BY_NAME. */
void top_layout_locate(const struct top_layout *l, int column, size_t *ret_x, size_t *ret_width);

/* Appends text, made safe for the terminal, and shortened in its middle if it is too wide. */
void top_layout_put_text(const struct top_layout *l, const char *text, size_t width,
			 struct buffer *out);

/* One character per value, from zero to the greatest of them. */
void put_sparkline(struct buffer *out, const double *values, size_t n, bool ascii);
