/* SPDX-License-Identifier: MIT */

#include "lib/scan.h"
#include "common/buffer.h"

#define MAX_SAFE_DIGITS 19 /* More may overflow. */

/* After anything unexpected `next` is at the end, where nothing more matches. */
struct scan {
	const char *next, *end;
	struct arena *arena;
	const struct cgperf_reading *reading;
};

static void give_up(struct scan *s)
{
	s->next = s->end;
}

/* Inlined, so that a literal is compared a word at a time. */
static inline __attribute__((always_inline)) bool take(struct scan *s, const char *text)
{
	size_t n = strlen(text);

	if (n > (size_t)(s->end - s->next) || memcmp(s->next, text, n) != 0)
		return false;
	s->next += n;
	return true;
}

#define EXPECT(s, text) (take(s, text) ? (void)0 : give_up(s))

static uint64_t get_number(struct scan *s)
{
	const char *p = s->next;
	uint64_t number = 0;

	for (uint64_t digit; (digit = (unsigned char)*p - (uint64_t)'0') < 10; p++)
		number = number * 10 + digit;

	s->next = p > s->next && p - s->next <= MAX_SAFE_DIGITS ? p : s->end;
	return number;
}

/* Of the escapes it knows only \\, which systemd's names need. */
static const char *get_string(struct scan *s)
{
	const char *from = s->next + 1, *end = take(s, "\"") ? strchr(from, '"') : NULL, *slash;
	char *string = end ? arena_calloc(s->arena, (size_t)(end - from) + 1, 1) : NULL;
	char *to = string;

	while (to && (slash = memchr(from, '\\', (size_t)(end - from)))) {
		to = slash[1] == '\\' ? mempcpy(to, from, (size_t)(slash + 1 - from)) : NULL;
		from = slash + 2;
	}
	if (!to) {
		give_up(s);
		return NULL;
	}

	memcpy(to, from, (size_t)(end - from));
	s->next = end + 1;
	return string;
}

#define NUMBER(s, before) (EXPECT(s, before), get_number(s))
#define STRING(s, before) (EXPECT(s, before), get_string(s))
#define OPTIONAL_STRING(s, key) (take(s, ",\"" key "\":") ? get_string(s) : NULL)

static void get_counter(struct scan *s, struct cgperf_counter *counter)
{
	EXPECT(s, "\":{\"state\":\"");
	if (take(s, "not-counted\",\"value\":null"))
		counter->state = CGPERF_NOT_COUNTED;
	else if (take(s, "not-supported\",\"value\":null"))
		counter->state = CGPERF_NOT_SUPPORTED;
	else
		counter->value = NUMBER(s, "counted\",\"value\":");

	counter->raw = NUMBER(s, ",\"raw\":");
	counter->enabled_ns = NUMBER(s, ",\"enabled_ns\":");
	counter->running_ns = NUMBER(s, ",\"running_ns\":");
	EXPECT(s, "}");
}

static const struct cgperf_counter *get_counters(struct scan *s)
{
	size_t n = s->reading->n_events;
	struct cgperf_counter *counters = arena_array(s->arena, struct cgperf_counter, n);

	EXPECT(s, ",\"counters\":{");
	for (size_t i = 0; counters && i < n; i++) {
		if (i > 0)
			EXPECT(s, ",");
		EXPECT(s, "\"");
		EXPECT(s, s->reading->events[i]);
		get_counter(s, &counters[i]);
	}
	EXPECT(s, "}");
	return counters;
}

static const struct cgperf_container *get_container(struct scan *s)
{
	struct cgperf_container *container = arena_array(s->arena, struct cgperf_container, 1);

	if (container) {
		container->runtime = STRING(s, "{\"runtime\":");
		container->id = STRING(s, ",\"id\":");
		container->name = OPTIONAL_STRING(s, "name");
		container->image = OPTIONAL_STRING(s, "image");
		container->pod = OPTIONAL_STRING(s, "pod");
		container->pod_namespace = OPTIONAL_STRING(s, "namespace");
	}
	EXPECT(s, "}");
	return container;
}

static const struct cgperf_pod *get_pod(struct scan *s)
{
	struct cgperf_pod *pod = arena_array(s->arena, struct cgperf_pod, 1);

	if (pod) {
		pod->uid = STRING(s, "{\"uid\":");
		pod->name = OPTIONAL_STRING(s, "name");
		pod->pod_namespace = OPTIONAL_STRING(s, "namespace");
	}
	EXPECT(s, "}");
	return pod;
}

static void get_cpus(struct scan *s, struct cgperf_cgroup *cgroup)
{
	_cleanup_(buffer_clear) struct buffer pointers = { 0 };
	void *cpus;

	for (bool more = take(s, ",\"cpus\":["); more;) {
		struct cgperf_cpu *cpu = arena_array(s->arena, struct cgperf_cpu, 1);

		if (!cpu)
			return;
		cpu->cpu = (unsigned int)NUMBER(s, "{\"cpu\":");
		cpu->counters = get_counters(s);
		buffer_append(&pointers, &cpu, sizeof(void *));

		more = take(s, "},");
		if (!more)
			EXPECT(s, "}]");
	}

	cgroup->n_cpus = pointers.size / sizeof(void *);
	cgroup->cpus = cpus = arena_calloc(s->arena, cgroup->n_cpus + 1, sizeof(void *));
	if (pointers.failed)
		give_up(s);
	else if (cpus && pointers.data)
		memcpy(cpus, pointers.data, pointers.size);
}

const char *scan_cgroup(struct arena *arena, const char *text, const char *end,
			const struct cgperf_cgroup **ret)
{
	struct scan scan = { text, end, arena, arena_root(arena) }, *s = &scan;
	struct cgperf_cgroup *cgroup;

	cgroup = s->reading->events ? arena_array(arena, struct cgperf_cgroup, 1) : NULL;
	if (!cgroup)
		return NULL;

	cgroup->id = NUMBER(s, "{\"id\":");
	cgroup->path = STRING(s, ",\"path\":");
	cgroup->removed = take(s, ",\"removed\":true");
	if (!cgroup->removed)
		EXPECT(s, ",\"removed\":false");
	cgroup->kind = STRING(s, ",\"kind\":");
	cgroup->container = take(s, ",\"container\":") ? get_container(s) : NULL;
	cgroup->pod = take(s, ",\"pod\":") ? get_pod(s) : NULL;
	cgroup->unit = OPTIONAL_STRING(s, "unit");
	cgroup->losses = take(s, ",\"losses\":") ? get_number(s) : 0;
	cgroup->counters = get_counters(s);
	get_cpus(s, cgroup);
	if (!take(s, "}") || arena_failed(arena))
		return NULL;

	*ret = cgroup;
	return s->next;
}
