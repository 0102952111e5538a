/* SPDX-License-Identifier: MIT */

/* The calls other than Read, whose answers are small enough to parse whole. */

#include "lib/decode.h"

typedef void decode_result_t(struct decoder *d, json_object *reply, void *result);

/* Returns the root of a new arena, as decode() has filled it. */
static int query(struct cgperf *c, struct buffer *request, size_t result_size,
		 decode_result_t *decode, void **ret)
{
	_cleanup_(decoder_clear) struct decoder d = { .arena = arena_new(result_size) };
	_cleanup_(json_object_putp) json_object *reply = NULL;
	void *result;
	int r;

	if (!d.arena)
		return connection_fail_oom(c);

	r = connection_call(c, request, NULL, &reply);
	if (r < 0)
		return r;

	result = arena_root(d.arena);
	decode(&d, reply, result);
	r = decoder_finish(&d, c);
	if (r < 0)
		return r;

	*ret = result;
	return 0;
}

static void result_free(void *result)
{
	if (result)
		arena_free(arena_of_root(result));
}

static const void *decode_event(struct decoder *d, json_object *object)
{
	struct cgperf_event *event = arena_array(d->arena, struct cgperf_event, 1);
	const char *state = decode_string(d, object, "state", REQUIRED);

	if (event)
		*event = (struct cgperf_event){
			.name = decode_string(d, object, "name", REQUIRED),
			.kind = decode_string(d, object, "kind", REQUIRED),
			.supported = state && !streq(state, "not-supported"),
			.reason = decode_string(d, object, "reason", OPTIONAL),
			.configured = decode_bool(d, object, "configured"),
			.users = (unsigned int)decode_u64(d, object, "users", REQUIRED),
			.group = (unsigned int)decode_u64(d, object, "group", OPTIONAL),
			.scale = decode_scale(d, object),
			.unit = decode_string(d, object, "unit", OPTIONAL),
		};
	return event;
}

static void decode_events(struct decoder *d, json_object *reply, void *result)
{
	struct cgperf_events *list = result;

	list->events = decode_array(d, reply, "events", REQUIRED, decode_event, &list->n_events);
}

int cgperf_add_events(struct cgperf *c, const char *events, struct cgperf_events **ret)
{
	_cleanup_(buffer_clear) struct buffer request = { 0 };
	void *result = NULL;
	int r;

	request_begin(&request, "AddEvents");
	json_put_string(&request, "events", events);
	r = query(c, &request, sizeof(**ret), decode_events, &result);
	if (r == 0 && ret)
		*ret = TAKE_PTR(result);
	result_free(result);
	return r;
}

void cgperf_events_free(struct cgperf_events *events)
{
	result_free(events);
}

int cgperf_remove_events(struct cgperf *c, const char *const *names)
{
	_cleanup_(buffer_clear) struct buffer request = { 0 };
	_cleanup_(json_object_putp) json_object *reply = NULL;

	request_begin(&request, "RemoveEvents");
	request_put_names(&request, "names", names);
	return connection_call(c, &request, NULL, &reply);
}

static const void *decode_alias(struct decoder *d, json_object *alias)
{
	return arena_strdup(d->arena, json_object_get_string(alias));
}

static const void *decode_available_event(struct decoder *d, json_object *object)
{
	json_object *supported = decode_member(d, object, "supported", json_type_boolean, OPTIONAL);
	struct cgperf_available_event *event =
		arena_array(d->arena, struct cgperf_available_event, 1);

	if (event)
		*event = (struct cgperf_available_event){
			.name = decode_string(d, object, "name", REQUIRED),
			.aliases = decode_array(d, object, "aliases", OPTIONAL, decode_alias, NULL),
			.category = decode_string(d, object, "category", REQUIRED),
			.pmu = decode_string(d, object, "pmu", OPTIONAL),
			.description = decode_string(d, object, "description", OPTIONAL),
			.supported = supported ? json_object_get_boolean(supported) : -1,
			.counting = decode_bool(d, object, "counting"),
		};
	return event;
}

static void decode_event_list(struct decoder *d, json_object *reply, void *result)
{
	struct cgperf_event_list *list = result;

	list->json = decode_text(d, reply);
	list->events =
		decode_array(d, reply, "events", REQUIRED, decode_available_event, &list->n_events);
}

int cgperf_list_events(struct cgperf *c, const char *pattern, struct cgperf_event_list **ret)
{
	_cleanup_(buffer_clear) struct buffer request = { 0 };
	void *result = NULL;
	int r;

	request_begin(&request, "ListEvents");
	json_put_optional_string(&request, "pattern", pattern);
	r = query(c, &request, sizeof(**ret), decode_event_list, &result);
	if (r == 0)
		*ret = result;
	return r;
}

void cgperf_event_list_free(struct cgperf_event_list *list)
{
	result_free(list);
}

static void decode_losses(struct decoder *d, json_object *object, struct cgperf_status *s)
{
	size_t n = (size_t)json_object_object_length(object);
	const struct cgperf_loss **list = arena_array(d->arena, const struct cgperf_loss *, n);
	struct cgperf_loss *losses = arena_array(d->arena, struct cgperf_loss, n);
	struct json_object_iterator member = json_object_iter_begin(object);

	for (size_t i = 0; list && losses && i < n; i++, json_object_iter_next(&member)) {
		const char *cause = json_object_iter_peek_name(&member);

		losses[i].cause = arena_strdup(d->arena, cause);
		losses[i].count = decode_u64(d, object, cause, REQUIRED);
		list[i] = &losses[i];
	}
	s->losses = list;
	s->n_losses = n;
}

static void decode_status(struct decoder *d, json_object *reply, void *result)
{
	json_object *losses = decode_member(d, reply, "losses", json_type_object, OPTIONAL);
	struct cgperf_status *s = result;

	s->json = decode_text(d, reply);
	s->version = decode_string(d, reply, "version", REQUIRED);
	s->pid = decode_u64(d, reply, "pid", REQUIRED);
	s->kernel = decode_string(d, reply, "kernel", REQUIRED);
	s->uptime_ns = decode_u64(d, reply, "uptime_ns", REQUIRED);
	s->pmu = decode_bool(d, reply, "pmu");
	s->time_source = decode_string(d, reply, "time_source", REQUIRED);
	s->cgroup_root = decode_string(d, reply, "cgroup_root", REQUIRED);
	s->cpus = decode_string(d, reply, "cpus", REQUIRED);
	s->excluded_cpus = decode_string(d, reply, "excluded_cpus", REQUIRED);
	s->cgroups = decode_u64(d, reply, "cgroups", REQUIRED);
	s->removed_cgroups = decode_u64(d, reply, "removed_cgroups", REQUIRED);
	s->clients = decode_u64(d, reply, "clients", REQUIRED);
	s->events = decode_array(d, reply, "events", REQUIRED, decode_event, &s->n_events);
	s->max_events = decode_u64(d, reply, "max_events", REQUIRED);
	s->read_errors = decode_u64(d, reply, "read_errors", OPTIONAL);
	s->overflows = decode_u64(d, reply, "overflows", OPTIONAL);
	s->lost_notifications = decode_u64(d, reply, "lost_notifications", OPTIONAL);
	s->untracked_cgroups = decode_u64(d, reply, "untracked_cgroups", REQUIRED);
	s->max_cgroups = decode_u64(d, reply, "max_cgroups", REQUIRED);
	s->rescans = decode_u64(d, reply, "rescans", OPTIONAL);
	s->has_health = decode_member(d, reply, "rescans", json_type_int, OPTIONAL);
	if (losses)
		decode_losses(d, losses, s);
}

int cgperf_get_status(struct cgperf *c, struct cgperf_status **ret)
{
	_cleanup_(buffer_clear) struct buffer request = { 0 };
	void *result = NULL;
	int r;

	request_begin(&request, "Status");
	r = query(c, &request, sizeof(**ret), decode_status, &result);
	if (r == 0)
		*ret = result;
	return r;
}

void cgperf_status_free(struct cgperf_status *status)
{
	result_free(status);
}
