/* SPDX-License-Identifier: MIT */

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

static const struct cgperf_event *find(const struct cgperf_event *const *events, size_t n,
				       const char *name)
{
	for (size_t i = 0; i < n; i++)
		if (streq(events[i]->name, name))
			return events[i];
	return NULL;
}

const struct cgperf_event *session_find_event(const struct session *s, const char *name)
{
	return s->added ? find(s->added->events, s->added->n_events, name)
			: find(s->status->events, s->status->n_events, name);
}

static int add_events(struct session *s, const char *events)
{
	struct cgperf_events *added;
	const char **names;
	int r;

	r = cgperf_add_events(s->connection, events, &added);
	if (r < 0)
		return r;

	names = calloc(added->n_events + 1, sizeof(*names));
	if (!names) {
		cgperf_events_free(added);
		return -ENOMEM;
	}
	s->n_events = 0;
	for (size_t i = 0; i < added->n_events; i++)
		if (!find(added->events, i, added->events[i]->name))
			names[s->n_events++] = added->events[i]->name;

	free(s->events);
	cgperf_events_free(s->added);
	s->events = names;
	s->added = added;
	return 0;
}

int session_reopen(struct session *s, const char *events)
{
	struct cgperf_status *status;
	int r;

	r = cgperf_connect(s->connection);
	if (r >= 0 && events)
		r = add_events(s, events);
	if (r >= 0)
		r = cgperf_get_status(s->connection, &status);
	if (r < 0)
		return r;

	cgperf_status_free(s->status);
	s->status = status;
	return 0;
}

int session_open(struct session *s, const char *events)
{
	int r = connect_to_daemon(&s->connection);

	if (r < 0)
		return r;

	r = session_reopen(s, events);
	return r == -ENOMEM ? log_oom() : check_call(s->connection, r);
}
