/* SPDX-License-Identifier: MIT */
#pragma once

/* perf's expression language as text: its parser, and a printer whose output parses to the same. */

#include "model/metric/expr.h"

struct expr_error {
	size_t offset;       /* The byte where the fault begins. */
	const char *problem; /* A constant string. */
};

/* Adds a formula to the pool, and returns its root. Sets *ret_error with -EINVAL and -E2BIG. */
int expr_parse(struct expr *expr, const char *text, struct expr_error *ret_error);

void expr_print(const struct expr *expr, int root, struct buffer *out);

/* With as few digits as read back to the same number. */
void expr_print_number(double number, struct buffer *out);

/* The length of the unsigned decimal number that s starts with, or 0. It ignores the locale. */
size_t expr_read_number(const char *s, double *ret);
