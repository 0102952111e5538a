/* SPDX-License-Identifier: MIT */
#pragma once

/* Prints a formula as PromQL. Where the evaluator gives no value, the query gives no series. */

#include "model/metric/expr.h"

#define MAX_PROMQL_LENGTH (4U << 20)

/* Appends an event's rate per second. All events must give vectors with the same labels. */
typedef void (*promql_rate)(const char *event, struct buffer *out, const void *userdata);

/*
 * The formula is applied to one second's counts, so duration_time is 1. Returns -EDOM if it has no
 * event or asks about the machine, and -E2BIG past MAX_PROMQL_LENGTH.
 */
int expr_print_promql(const struct expr *expr, int root, promql_rate rate, const void *userdata,
		      struct buffer *out);

/* Appends a string, with its quotes. */
void promql_put_string(struct buffer *out, const char *text);
