/* SPDX-License-Identifier: MIT */

/* Connects to the daemon, adds the user's events, and keeps the daemon's status at hand. */

#include "cli/session.h"
#include "cli/cli.h"
#include "cli/event-list.h"

static void forget_events(struct session *s)
{
	free(TAKE_PTR(s->events));
	cgperf_events_free(TAKE_PTR(s->added));
	cgperf_status_free(TAKE_PTR(s->status));
	cgperf_status_free(TAKE_PTR(s->latest));
	s->n_events = 0;
	s->timekeeper = NULL;
}

void session_clear(struct session *s)
{
	forget_events(s);
	cgperf_free(TAKE_PTR(s->connection));
}

static const struct cgperf_event *find_in(const struct cgperf_event *const *events, size_t n,
					  const char *name, size_t length)
{
	for (size_t i = 0; i < n; i++)
		if (strncmp(events[i]->name, name, length) == 0 && !events[i]->name[length])
			return events[i];
	return NULL;
}

const struct cgperf_event *session_find_event(const struct session *s, const char *name)
{
	const struct cgperf_event *event =
		s->added ? find_in(s->added->events, s->added->n_events, name, strlen(name)) : NULL;

	return event ?: find_in(s->status->events, s->status->n_events, name, strlen(name));
}

bool session_has_own_events(const struct session *s)
{
	for (size_t i = 0; s->added && i < s->added->n_events; i++)
		if (s->added->events[i]->supported && !s->added->events[i]->configured)
			return true;
	return false;
}

static bool is_chosen(const struct session *s, const char *name)
{
	for (size_t i = 0; i < s->n_events; i++)
		if (streq(s->events[i], name))
			return true;
	return false;
}

bool session_reads(const struct session *s, const char *name)
{
	const struct cgperf_event *event = session_find_event(s, name);

	return event && event->supported && (s->events ? is_chosen(s, name) : event->configured);
}

/* Leaves room for the timekeeper and the NULL. */
static int choose(struct session *s, const char *name)
{
	size_t n = s->n_events;

	if (name && is_chosen(s, name))
		return 0;
	if (GROW_ZEROED(s->events, n, s->n_events + 3) < 0)
		return -ENOMEM;
	if (name)
		s->events[s->n_events++] = name;
	return 0;
}

static bool keeps_time(const struct cgperf_event *event)
{
	return event && event->configured && event->supported && !streq(event->kind, "uncore") &&
	       !streq(event->name, CPU_WAIT);
}

static void choose_timekeeper(struct session *s)
{
	for (size_t i = 0; i < s->n_events; i++)
		if (keeps_time(session_find_event(s, s->events[i])))
			return;

	for (size_t i = 0; i < s->status->n_events && !s->timekeeper; i++)
		if (keeps_time(s->status->events[i]) && !is_chosen(s, s->status->events[i]->name))
			s->timekeeper = s->events[s->n_events] = s->status->events[i]->name;
}

/* A user who may add no events may still pick among the configured ones. */
static int choose_configured(struct session *s)
{
	struct event_item item = { 0 };

	while (event_list_next(s->wanted_events, &item)) {
		const struct cgperf_event *event =
			find_in(s->status->events, s->status->n_events, item.name, item.length);

		if (!event || !event->configured)
			return -EACCES;
		if (choose(s, event->name) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int choose_events(struct session *s)
{
	int r;

	if (choose(s, NULL) < 0)
		return -ENOMEM;
	for (size_t i = 0; s->with_configured && i < s->status->n_events; i++) {
		const struct cgperf_event *event = s->status->events[i];

		if (event->configured && event->supported && choose(s, event->name) < 0)
			return -ENOMEM;
	}
	if (!*s->wanted_events)
		return 0;

	r = cgperf_add_events(s->connection, s->wanted_events, &s->added);
	if (r == -EACCES)
		return choose_configured(s);

	for (size_t i = 0; r == 0 && i < s->added->n_events; i++)
		r = choose(s, s->added->events[i]->name);
	return r;
}

int session_reopen(struct session *s)
{
	int r;

	forget_events(s);
	r = cgperf_connect(s->connection);
	if (r < 0)
		return r;
	r = cgperf_get_status(s->connection, &s->status);
	if (r < 0 || !s->wanted_events)
		return r;

	r = choose_events(s);
	if (r < 0)
		return r;
	choose_timekeeper(s);
	return 0;
}

int session_open(struct session *s, const char *events)
{
	int r;

	s->wanted_events = events;
	if (cgperf_new(arg_socket, &s->connection) < 0)
		return log_oom();
	r = session_reopen(s);
	return r == -ENOMEM ? log_oom() : check_call(s->connection, r);
}

void session_refresh(struct session *s)
{
	struct cgperf_status *status;

	if (s->latest && now_ns() - s->refreshed_ns < NSEC_PER_SEC)
		return;
	if (cgperf_get_status(s->connection, &status) < 0)
		return;

	cgperf_status_free(s->latest);
	s->latest = status;
	s->refreshed_ns = now_ns();
}

const char *session_why_stopped(const struct session *s, const char *name)
{
	const struct cgperf_event *event =
		s->latest ? find_in(s->latest->events, s->latest->n_events, name, strlen(name))
			  : NULL;

	return event && event->supported && !event->counting ? event->reason : NULL;
}

uint64_t totals_age_ns(const struct cgperf_status *status)
{
	uint64_t oldest = 0;

	for (size_t i = 0; i < status->n_events; i++) {
		const struct cgperf_event *event = status->events[i];

		if (event->configured && event->supported)
			oldest = MAX(oldest, event->age_ns);
	}
	return oldest;
}
