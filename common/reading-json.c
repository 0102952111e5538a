/* SPDX-License-Identifier: MIT */

#include "common/reading-json.h"

#define MAX_COUNTER_SIZE (100 + 4 * U64_DIGITS)

static const char *const state_names[] = {
	[CGPERF_COUNTED] = "counted",
	[CGPERF_NOT_COUNTED] = "not-counted",
	[CGPERF_NOT_SUPPORTED] = "not-supported",
};

const char *state_to_string(enum cgperf_state state)
{
	return state_names[state];
}

int state_from_string(const char *name, enum cgperf_state *ret)
{
	for (size_t i = 0; i < ARRAY_SIZE(state_names); i++)
		if (streq(name, state_names[i])) {
			*ret = (enum cgperf_state)i;
			return 0;
		}
	return -EINVAL;
}

#define COPY(p, literal) ((char *)memcpy(p, literal, sizeof(literal) - 1) + sizeof(literal) - 1)

/* Counters are most of a reading, so this spares them the writer's checks. */
static void put_counter(struct buffer *b, const char *key, const struct cgperf_counter *counter)
{
	char *room, *p;

	json_begin_object(b, key);
	room = p = buffer_reserve(b, MAX_COUNTER_SIZE);
	if (!room)
		return;

	if (counter->state == CGPERF_COUNTED)
		p = format_u64(COPY(p, "\"state\":\"counted\",\"value\":"), counter->value);
	else
		p = COPY(stpcpy(COPY(p, "\"state\":\""), state_to_string(counter->state)),
			 "\",\"value\":null");
	p = format_u64(COPY(p, ",\"raw\":"), counter->raw);
	p = format_u64(COPY(p, ",\"enabled_ns\":"), counter->enabled_ns);
	p = format_u64(COPY(p, ",\"running_ns\":"), counter->running_ns);
	buffer_commit(b, (size_t)(COPY(p, "}") - room));
}

void json_put_counters(struct buffer *b, const char *key, const char *const *events,
		       size_t n_events, const struct cgperf_counter *counters)
{
	json_begin_object(b, key);
	for (size_t i = 0; i < n_events; i++)
		put_counter(b, events[i], &counters[i]);
	json_end_object(b);
}

static void put_container(struct buffer *b, const struct cgperf_container *container)
{
	json_begin_object(b, "container");
	json_put_string(b, "runtime", container->runtime);
	json_put_string(b, "id", container->id);
	json_put_optional_string(b, "name", container->name);
	json_put_optional_string(b, "image", container->image);
	json_put_optional_string(b, "pod", container->pod);
	json_put_optional_string(b, "namespace", container->pod_namespace);
	json_end_object(b);
}

static void put_pod(struct buffer *b, const struct cgperf_pod *pod)
{
	json_begin_object(b, "pod");
	json_put_string(b, "uid", pod->uid);
	json_put_optional_string(b, "name", pod->name);
	json_put_optional_string(b, "namespace", pod->pod_namespace);
	json_end_object(b);
}

void json_put_cgroup(struct buffer *b, const char *const *events, size_t n_events,
		     const struct cgperf_cgroup *cgroup)
{
	json_begin_object(b, NULL);
	json_put_u64(b, "id", cgroup->id);
	json_put_string(b, "path", cgroup->path);
	json_put_bool(b, "removed", cgroup->removed);
	json_put_string(b, "kind", cgroup->kind);
	if (cgroup->container)
		put_container(b, cgroup->container);
	if (cgroup->pod)
		put_pod(b, cgroup->pod);
	json_put_optional_string(b, "unit", cgroup->unit);
	if (cgroup->losses > 0)
		json_put_u64(b, "losses", cgroup->losses);
	json_put_counters(b, "counters", events, n_events, cgroup->counters);

	if (cgroup->n_cpus > 0) {
		json_begin_array(b, "cpus");
		for (size_t i = 0; i < cgroup->n_cpus; i++) {
			const struct cgperf_cpu *cpu = cgroup->cpus[i];

			json_begin_object(b, NULL);
			json_put_u64(b, "cpu", cpu->cpu);
			json_put_counters(b, "counters", events, n_events, cpu->counters);
			json_end_object(b);
		}
		json_end_array(b);
	}
	json_end_object(b);
}

void json_put_uncore(struct buffer *b, const struct cgperf_uncore *uncore)
{
	json_begin_object(b, NULL);
	json_put_string(b, "event", uncore->event);
	json_put_string(b, "pmu", uncore->pmu);
	json_put_u64(b, "socket", uncore->socket);
	put_counter(b, "counter", &uncore->counter);
	if (uncore->unit) {
		json_put_double(b, "scale", uncore->scale);
		json_put_string(b, "unit", uncore->unit);
	}
	json_end_object(b);
}
