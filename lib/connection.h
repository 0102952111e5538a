/* SPDX-License-Identifier: MIT */
#pragma once

#include "cgperf.h"
#include "common/json-writer.h"
#include "lib/json-stream.h"

/* Sets the message, in which %m stands for error, and returns error as a negative errno. */
int connection_fail(struct cgperf *c, int error, const char *format, ...) _printf_(3, 4);
int connection_fail_oom(struct cgperf *c);

/* Starts a call in an empty buffer. The caller adds the parameters' members. */
void request_begin(struct buffer *request, const char *method);

/* Adds an array of names, which ends in NULL. Adds nothing if names is NULL. */
void request_put_names(struct buffer *request, const char *key, const char *const *names);

/*
 * Ends the request, sends it and returns the parameters of the answer. The daemon's errors become
 * errnos. stream may be NULL.
 */
int connection_call(struct cgperf *c, struct buffer *request, const struct json_stream *stream,
		    json_object **ret);
