/* SPDX-License-Identifier: MIT */
#pragma once

/* The CLI's connection to the daemon. */

#include "cgperf.h"
#include "common/util.h"

/* A connection, with the events that the user chose and what the daemon says about them. */
struct session {
	struct cgperf *connection;
	struct cgperf_status *status;
	struct cgperf_events *added; /* NULL for the configured events, as is events. */
	const char **events;         /* Their names, once each. Ends in NULL. */
	size_t n_events;
};

void session_clear(struct session *s);

/* events is in perf's syntax, or NULL. Logs a failure. */
int session_open(struct session *s, const char *events);

/*
 * Starts again after the connection broke. After a failure the connection has the message, and the
 * session can only be reopened or cleared.
 */
int session_reopen(struct session *s, const char *events);

/* NULL if the daemon did not describe it. */
const struct cgperf_event *session_find_event(const struct session *s, const char *name);
