/* SPDX-License-Identifier: MIT */

/* Connects to the daemon, adds the user's events, and keeps the daemon's status at hand. */

#include "cli/session.h"
#include "cli/cli.h"

void session_clear(struct session *s)
{
	free(s->events);
	cgperf_events_free(s->added);
	cgperf_status_free(s->status);
	cgperf_free(s->connection);
	*s = (struct session){ 0 };
}

const struct cgperf_event *session_find_event(const struct session *s, const char *name)
{
	const struct cgperf_event *const *events = s->added ? s->added->events : s->status->events;

	for (size_t i = 0; i < (s->added ? s->added->n_events : s->status->n_events); i++)
		if (streq(events[i]->name, name))
			return events[i];
	return NULL;
}

static int add_events(struct session *s, const char *events)
{
	int r;

	free(TAKE_PTR(s->events));
	cgperf_events_free(TAKE_PTR(s->added));
	s->n_events = 0;

	r = cgperf_add_events(s->connection, events, &s->added);
	if (r < 0)
		return r;

	s->events = calloc(s->added->n_events + 1, sizeof(*s->events));
	if (!s->events)
		return -ENOMEM;
	for (size_t i = 0; i < s->added->n_events; i++)
		if (session_find_event(s, s->added->events[i]->name) == s->added->events[i])
			s->events[s->n_events++] = s->added->events[i]->name;
	return 0;
}

int session_reopen(struct session *s, const char *events)
{
	int r;

	r = cgperf_connect(s->connection);
	if (r < 0)
		return r;
	r = events ? add_events(s, events) : 0;
	if (r < 0)
		return r;

	cgperf_status_free(TAKE_PTR(s->status));
	return cgperf_get_status(s->connection, &s->status);
}

int session_open(struct session *s, const char *events)
{
	int r;

	if (cgperf_new(arg_socket, &s->connection) < 0)
		return log_oom();
	r = session_reopen(s, events);
	return r == -ENOMEM ? log_oom() : check_call(s->connection, r);
}
