/* SPDX-License-Identifier: MIT */

#include "lib/reading.h"
#include "common/reading-json.h"
#include "lib/decode.h"
#include "lib/scan.h"

#define KNOWN_FLAGS                                                          \
	(CGPERF_READ_RECURSIVE | CGPERF_READ_PER_CPU | CGPERF_READ_BY_PATH | \
	 CGPERF_READ_ALLOW_MISSING | CGPERF_READ_NO_IDLE)

#define WRITE_SIZE ((size_t)64 * 1024)

struct reading_decoder {
	struct decoder decoder;
	struct buffer cgroups; /* Of pointers: how many there are is known only at the end. */
};

static void reading_decoder_clear(struct reading_decoder *d)
{
	decoder_clear(&d->decoder);
	buffer_clear(&d->cgroups);
}

static struct cgperf_counter decode_counter(struct decoder *d, json_object *parent, const char *key)
{
	json_object *object = decode_member(d, parent, key, json_type_object, REQUIRED);
	json_object *state = decode_member(d, object, "state", json_type_string, REQUIRED);
	struct cgperf_counter counter = {
		.raw = decode_u64(d, object, "raw", REQUIRED),
		.enabled_ns = decode_u64(d, object, "enabled_ns", REQUIRED),
		.running_ns = decode_u64(d, object, "running_ns", REQUIRED),
	};

	/* A state from a later release is at least not a count. */
	if (!state || state_from_string(json_object_get_string(state), &counter.state) < 0)
		counter.state = CGPERF_NOT_COUNTED;
	if (counter.state == CGPERF_COUNTED)
		counter.value = decode_u64(d, object, "value", REQUIRED);
	return counter;
}

/* The first set of counters names the reading's events, and gives their order. */
static void decode_event_names(struct decoder *d, json_object *counters)
{
	struct cgperf_reading *reading = arena_root(d->arena);
	size_t n = (size_t)json_object_object_length(counters);
	struct json_object_iterator member = json_object_iter_begin(counters);
	const char **names = arena_array(d->arena, const char *, n);

	for (size_t i = 0; names && i < n; i++, json_object_iter_next(&member))
		names[i] = arena_strdup(d->arena, json_object_iter_peek_name(&member));

	if (!arena_failed(d->arena)) {
		reading->events = names;
		reading->n_events = n;
	}
}

static const struct cgperf_counter *decode_counters(struct decoder *d, json_object *parent,
						    const char *key, enum presence presence)
{
	json_object *object = decode_member(d, parent, key, json_type_object, presence);
	const struct cgperf_reading *reading = arena_root(d->arena);
	struct cgperf_counter *counters;

	if (!object)
		return NULL;
	if (!reading->events)
		decode_event_names(d, object);
	if (!reading->events)
		return NULL;

	counters = arena_array(d->arena, struct cgperf_counter, reading->n_events);
	for (size_t i = 0; counters && i < reading->n_events; i++)
		counters[i] = decode_counter(d, object, reading->events[i]);
	return counters;
}

static const struct cgperf_container *decode_container(struct decoder *d, json_object *cgroup)
{
	json_object *object = decode_member(d, cgroup, "container", json_type_object, OPTIONAL);
	struct cgperf_container *container;

	container = object ? arena_array(d->arena, struct cgperf_container, 1) : NULL;
	if (container)
		*container = (struct cgperf_container){
			.runtime = decode_string(d, object, "runtime", REQUIRED),
			.id = decode_string(d, object, "id", REQUIRED),
			.name = decode_string(d, object, "name", OPTIONAL),
			.image = decode_string(d, object, "image", OPTIONAL),
			.pod = decode_string(d, object, "pod", OPTIONAL),
			.pod_namespace = decode_string(d, object, "namespace", OPTIONAL),
		};
	return container;
}

static const struct cgperf_pod *decode_pod(struct decoder *d, json_object *cgroup)
{
	json_object *object = decode_member(d, cgroup, "pod", json_type_object, OPTIONAL);
	struct cgperf_pod *pod = object ? arena_array(d->arena, struct cgperf_pod, 1) : NULL;

	if (pod)
		*pod = (struct cgperf_pod){
			.uid = decode_string(d, object, "uid", REQUIRED),
			.name = decode_string(d, object, "name", OPTIONAL),
			.pod_namespace = decode_string(d, object, "namespace", OPTIONAL),
		};
	return pod;
}

static const void *decode_cpu(struct decoder *d, json_object *object)
{
	struct cgperf_cpu *cpu = arena_array(d->arena, struct cgperf_cpu, 1);

	if (cpu)
		*cpu = (struct cgperf_cpu){
			.cpu = (unsigned int)decode_u64(d, object, "cpu", REQUIRED),
			.counters = decode_counters(d, object, "counters", REQUIRED),
		};
	return cpu;
}

static const void *decode_uncore(struct decoder *d, json_object *object)
{
	struct cgperf_uncore *uncore = arena_array(d->arena, struct cgperf_uncore, 1);

	if (uncore)
		*uncore = (struct cgperf_uncore){
			.event = decode_string(d, object, "event", REQUIRED),
			.pmu = decode_string(d, object, "pmu", REQUIRED),
			.socket = (unsigned int)decode_u64(d, object, "socket", REQUIRED),
			.counter = decode_counter(d, object, "counter"),
			.scale = decode_scale(d, object),
			.unit = decode_string(d, object, "unit", OPTIONAL),
		};
	return uncore;
}

static void add_cgroup(json_object *object, void *userdata)
{
	struct reading_decoder *state = userdata;
	struct decoder *d = &state->decoder;
	struct cgperf_cgroup *cgroup = arena_array(d->arena, struct cgperf_cgroup, 1);

	if (!cgroup)
		return;

	cgroup->id = decode_u64(d, object, "id", REQUIRED);
	cgroup->path = decode_string(d, object, "path", REQUIRED);
	cgroup->removed = decode_bool(d, object, "removed");
	cgroup->kind = decode_string(d, object, "kind", REQUIRED);
	cgroup->container = decode_container(d, object);
	cgroup->pod = decode_pod(d, object);
	cgroup->unit = decode_string(d, object, "unit", OPTIONAL);
	cgroup->losses = decode_u64(d, object, "losses", OPTIONAL);
	cgroup->counters = decode_counters(d, object, "counters", REQUIRED);
	cgroup->cpus = decode_array(d, object, "cpus", OPTIONAL, decode_cpu, &cgroup->n_cpus);
	buffer_append(&state->cgroups, &cgroup, sizeof(void *));
}

static const char *add_scanned_cgroup(const char *text, const char *end, void *userdata)
{
	struct reading_decoder *state = userdata;
	const struct cgperf_cgroup *cgroup;
	const char *next = scan_cgroup(state->decoder.arena, text, end, &cgroup);

	if (next)
		buffer_append(&state->cgroups, &cgroup, sizeof(void *));
	return next;
}

/* All but the cgroups' contents, which add_cgroup() has seen by now. */
static void decode_reading(struct reading_decoder *state, json_object *object)
{
	struct decoder *d = &state->decoder;
	struct cgperf_reading *reading = arena_root(d->arena);
	void *cgroups = arena_calloc(d->arena, state->cgroups.size, 1);

	decode_member(d, object, "cgroups", json_type_array, REQUIRED);
	if (cgroups && state->cgroups.size > 0)
		memcpy(cgroups, state->cgroups.data, state->cgroups.size);
	reading->cgroups = cgroups;
	reading->n_cgroups = state->cgroups.size / sizeof(void *);

	reading->time_ns = decode_u64(d, object, "time_ns", REQUIRED);
	reading->idle = decode_counters(d, object, "idle", OPTIONAL);
	reading->lost = decode_counters(d, object, "lost", OPTIONAL);
	reading->uncore =
		decode_array(d, object, "uncore", OPTIONAL, decode_uncore, &reading->n_uncore);
}

/* A program built against a later release may pass more, as long as it does not use it. */
static bool options_are_known(const struct cgperf_read_options *options)
{
	if (options->size < sizeof(*options) || (options->flags & ~(unsigned int)KNOWN_FLAGS))
		return false;

	for (size_t i = sizeof(*options); i < options->size; i++)
		if (((const char *)options)[i] != 0)
			return false;
	return true;
}

static void put_options(struct buffer *request, const struct cgperf_read_options *options)
{
	request_put_names(request, "targets", options->targets);
	request_put_names(request, "events", options->events);
	if (options->flags & CGPERF_READ_RECURSIVE)
		json_put_bool(request, "recursive", true);
	if (options->flags & CGPERF_READ_PER_CPU)
		json_put_bool(request, "per_cpu", true);
	if (options->flags & CGPERF_READ_BY_PATH)
		json_put_bool(request, "by_path", true);
	if (options->flags & CGPERF_READ_ALLOW_MISSING)
		json_put_bool(request, "allow_missing", true);
	if (options->flags & CGPERF_READ_NO_IDLE)
		json_put_bool(request, "idle", false);
}

int cgperf_read(struct cgperf *c, const struct cgperf_read_options *options,
		struct cgperf_reading **ret)
{
	static const char *const path[] = { "parameters", "cgroups", NULL };
	_cleanup_(reading_decoder_clear) struct reading_decoder state = { 0 };
	_cleanup_(buffer_clear) struct buffer request = { 0 };
	_cleanup_(json_object_putp) json_object *reply = NULL;
	const struct json_stream stream = { path, add_cgroup, add_scanned_cgroup, &state };
	struct reading *reading;
	int r;

	if (options && !options_are_known(options))
		return connection_fail(c, EINVAL,
				       "libcgperf %s does not know these read options; make them "
				       "with CGPERF_READ_OPTIONS()",
				       CGPERF_VERSION);

	state.decoder.arena = arena_new(sizeof(*reading));
	if (!state.decoder.arena)
		return connection_fail_oom(c);
	reading = arena_root(state.decoder.arena);
	reading->by_path = options && (options->flags & CGPERF_READ_BY_PATH);

	request_begin(&request, "Read");
	if (options)
		put_options(&request, options);
	r = connection_call(c, &request, &stream, &reply);
	if (r < 0)
		return r;
	if (state.cgroups.failed)
		return connection_fail_oom(c);

	decode_reading(&state, reply);
	r = decoder_finish(&state.decoder, c);
	if (r < 0)
		return r;

	*ret = &reading->public;
	return 0;
}

void cgperf_reading_free(struct cgperf_reading *reading)
{
	if (reading)
		arena_free(arena_of_root(reading));
}

/* Keeps the last byte, by which the JSON writer places the next comma, unless that is the end. */
static int drain(struct buffer *b, FILE *file, bool at_end)
{
	size_t n;

	if (b->failed)
		return -ENOMEM;

	n = b->size - !at_end;
	errno = EIO;
	if (fwrite(b->data, 1, n, file) < n)
		return -errno;
	buffer_consume(b, n);
	return 0;
}

int cgperf_reading_write_json(const struct cgperf_reading *reading, FILE *file)
{
	_cleanup_(buffer_clear) struct buffer b = { 0 };

	json_begin_object(&b, NULL);
	json_put_u64(&b, "time_ns", reading->time_ns);
	if (reading->elapsed_ns > 0)
		json_put_u64(&b, "elapsed_ns", reading->elapsed_ns);

	json_begin_array(&b, "cgroups");
	for (size_t i = 0; i < reading->n_cgroups; i++) {
		int r = b.size >= WRITE_SIZE ? drain(&b, file, false) : 0;

		if (r < 0)
			return r;
		json_put_cgroup(&b, reading->events, reading->n_events, reading->cgroups[i]);
	}
	json_end_array(&b);

	if (reading->idle)
		json_put_counters(&b, "idle", reading->events, reading->n_events, reading->idle);
	if (reading->lost)
		json_put_counters(&b, "lost", reading->events, reading->n_events, reading->lost);
	if (reading->n_uncore > 0) {
		json_begin_array(&b, "uncore");
		for (size_t i = 0; i < reading->n_uncore; i++)
			json_put_uncore(&b, reading->uncore[i]);
		json_end_array(&b);
	}

	json_end_object(&b);
	buffer_putc(&b, '\n');
	return drain(&b, file, true);
}
