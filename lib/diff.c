/* SPDX-License-Identifier: MIT */

#include "common/hash.h"
#include "lib/arena.h"
#include "lib/reading.h"

#define NO_EVENT SIZE_MAX

struct entry {
	const struct cgperf_cgroup *cgroup;
	UT_hash_handle hh;
};

struct differ {
	struct arena *arena;
	bool by_path;
	size_t n_events;
	size_t *earlier_event;         /* For each event, where the earlier reading has it. */
	struct entry *entries, *index; /* The earlier reading's cgroups. */
	uint64_t newest_id;            /* Of those. The kernel's ids only grow. */
};

static void differ_clear(struct differ *d)
{
	HASH_CLEAR(hh, d->index);
	free(d->entries);
	free(d->earlier_event);
	arena_freep(&d->arena);
}

static bool went_down(const struct cgperf_counter *before, const struct cgperf_counter *after)
{
	return after->value < before->value || after->raw < before->raw ||
	       after->enabled_ns < before->enabled_ns || after->running_ns < before->running_ns;
}

/* before is NULL when nobody knows where the counter stood. */
static struct cgperf_counter subtract(const struct cgperf_counter *before,
				      const struct cgperf_counter *after)
{
	struct cgperf_counter delta;

	if (after->state == CGPERF_NOT_SUPPORTED)
		return (struct cgperf_counter){ .state = CGPERF_NOT_SUPPORTED };

	/* A total that went down has started again, and what it gained before that is unknown. */
	if (!before || before->state == CGPERF_NOT_SUPPORTED || went_down(before, after))
		return (struct cgperf_counter){ .state = CGPERF_NOT_COUNTED };

	delta = (struct cgperf_counter){
		.state = CGPERF_COUNTED,
		.value = after->value - before->value,
		.raw = after->raw - before->raw,
		.enabled_ns = after->enabled_ns - before->enabled_ns,
		.running_ns = after->running_ns - before->running_ns,
	};
	if (delta.enabled_ns > 0 && delta.running_ns == 0) {
		delta.state = CGPERF_NOT_COUNTED;
		delta.value = 0;
	}
	return delta;
}

/* Where before is NULL, the counters are known only if they started from zero. */
static const struct cgperf_counter *diff_counters(struct differ *d,
						  const struct cgperf_counter *before,
						  const struct cgperf_counter *after,
						  bool from_zero)
{
	static const struct cgperf_counter zero;
	struct cgperf_counter *delta = arena_array(d->arena, struct cgperf_counter, d->n_events);

	for (size_t i = 0; delta && i < d->n_events; i++) {
		size_t j = d->earlier_event[i];
		const struct cgperf_counter *start = NULL;

		/* A reading without cgroups does not name its events. */
		if (before && j != NO_EVENT)
			start = &before[j];
		else if (!before && from_zero && (j != NO_EVENT || !d->index))
			start = &zero;
		delta[i] = subtract(start, &after[i]);
	}
	return delta;
}

/* Starts at *cursor, where the last search ended, since CPUs come in the same order each time. */
static const struct cgperf_counter *find_cpu(const struct cgperf_cgroup *cgroup, unsigned int cpu,
					     size_t *cursor)
{
	for (size_t i = 0; cgroup && i < cgroup->n_cpus; i++) {
		const struct cgperf_cpu *candidate = cgroup->cpus[(*cursor)++ % cgroup->n_cpus];

		if (candidate->cpu == cpu)
			return candidate->counters;
	}
	return NULL;
}

static const struct cgperf_cpu *const *diff_cpus(struct differ *d,
						 const struct cgperf_cgroup *before,
						 const struct cgperf_cgroup *after, bool from_zero)
{
	const struct cgperf_cpu **list =
		arena_array(d->arena, const struct cgperf_cpu *, after->n_cpus);
	struct cgperf_cpu *cpus = arena_array(d->arena, struct cgperf_cpu, after->n_cpus);
	size_t cursor = 0;

	for (size_t i = 0; list && cpus && i < after->n_cpus; i++) {
		cpus[i].cpu = after->cpus[i]->cpu;
		cpus[i].counters = diff_counters(d, find_cpu(before, cpus[i].cpu, &cursor),
						 after->cpus[i]->counters, from_zero);
		list[i] = &cpus[i];
	}
	return list;
}

static const struct cgperf_container *copy_container(struct arena *a,
						     const struct cgperf_container *container)
{
	struct cgperf_container *copy = arena_array(a, struct cgperf_container, 1);

	if (copy)
		*copy = (struct cgperf_container){
			.runtime = arena_strdup(a, container->runtime),
			.id = arena_strdup(a, container->id),
			.name = arena_strdup(a, container->name),
			.image = arena_strdup(a, container->image),
			.pod = arena_strdup(a, container->pod),
			.pod_namespace = arena_strdup(a, container->pod_namespace),
		};
	return copy;
}

static const struct cgperf_pod *copy_pod(struct arena *a, const struct cgperf_pod *pod)
{
	struct cgperf_pod *copy = arena_array(a, struct cgperf_pod, 1);

	if (copy)
		*copy = (struct cgperf_pod){
			.uid = arena_strdup(a, pod->uid),
			.name = arena_strdup(a, pod->name),
			.pod_namespace = arena_strdup(a, pod->pod_namespace),
		};
	return copy;
}

static const void *key_of(const struct differ *d, const struct cgperf_cgroup *cgroup,
			  size_t *ret_size)
{
	*ret_size = d->by_path ? strlen(cgroup->path) : sizeof(cgroup->id);
	return d->by_path ? (const void *)cgroup->path : &cgroup->id;
}

static const struct cgperf_cgroup *find_earlier(const struct differ *d,
						const struct cgperf_cgroup *after)
{
	struct entry *entry;
	size_t size;
	const void *key = key_of(d, after, &size);

	HASH_FIND(hh, d->index, key, size, entry);
	return entry ? entry->cgroup : NULL;
}

static const struct cgperf_cgroup *diff_cgroup(struct differ *d, const struct cgperf_cgroup *after)
{
	struct cgperf_cgroup *delta = arena_array(d->arena, struct cgperf_cgroup, 1);
	const struct cgperf_cgroup *before = find_earlier(d, after);
	bool is_new = !before && after->id > d->newest_id;

	if (!delta)
		return NULL;

	*delta = (struct cgperf_cgroup){
		.id = after->id,
		.path = arena_strdup(d->arena, after->path),
		.removed = after->removed,
		.kind = arena_strdup(d->arena, after->kind),
		.container = after->container ? copy_container(d->arena, after->container) : NULL,
		.pod = after->pod ? copy_pod(d->arena, after->pod) : NULL,
		.unit = arena_strdup(d->arena, after->unit),
		.counters =
			diff_counters(d, before ? before->counters : NULL, after->counters, is_new),
		.n_cpus = after->n_cpus,
		.cpus = diff_cpus(d, before, after, before || is_new),
		.losses = after->losses,
	};
	if (before && before->losses <= after->losses)
		delta->losses -= before->losses;
	return delta;
}

static const struct cgperf_uncore *diff_uncore(struct arena *a, const struct cgperf_reading *before,
					       const struct cgperf_uncore *after)
{
	struct cgperf_uncore *delta = arena_array(a, struct cgperf_uncore, 1);
	const struct cgperf_counter *earlier = NULL;

	for (size_t i = 0; !earlier && i < before->n_uncore; i++) {
		const struct cgperf_uncore *u = before->uncore[i];

		if (u->socket == after->socket && streq(u->event, after->event) &&
		    streq(u->pmu, after->pmu))
			earlier = &u->counter;
	}

	if (delta)
		*delta = (struct cgperf_uncore){
			.event = arena_strdup(a, after->event),
			.pmu = arena_strdup(a, after->pmu),
			.socket = after->socket,
			.counter = subtract(earlier, &after->counter),
			.scale = after->scale,
			.unit = arena_strdup(a, after->unit),
		};
	return delta;
}

static int index_earlier(struct differ *d, const struct cgperf_reading *before,
			 const struct cgperf_reading *after)
{
	d->earlier_event = calloc(after->n_events + 1, sizeof(*d->earlier_event));
	d->entries = calloc(before->n_cgroups + 1, sizeof(*d->entries));
	if (!d->earlier_event || !d->entries)
		return -ENOMEM;

	for (size_t i = 0; i < after->n_events; i++) {
		d->earlier_event[i] = NO_EVENT;
		for (size_t j = 0; j < before->n_events; j++)
			if (streq(after->events[i], before->events[j]))
				d->earlier_event[i] = j;
	}

	for (size_t i = 0; i < before->n_cgroups; i++) {
		struct entry *entry = &d->entries[i];
		size_t size;
		const void *key = key_of(d, before->cgroups[i], &size);

		entry->cgroup = before->cgroups[i];
		d->newest_id = MAX(d->newest_id, entry->cgroup->id);
		HASH_ADD_KEYPTR(hh, d->index, key, size, entry);
		if (!HASH_WAS_ADDED(hh, entry))
			return -ENOMEM;
	}
	return 0;
}

/* If one cgroup's total has started again then all have, even those that have since caught up. */
static void forget_restarted_events(struct differ *d, const struct cgperf_reading *after)
{
	for (size_t i = 0; i < after->n_cgroups; i++) {
		const struct cgperf_cgroup *now = after->cgroups[i], *then = find_earlier(d, now);

		if (!then || then->id != now->id)
			continue;
		for (size_t event = 0; event < d->n_events; event++) {
			size_t j = d->earlier_event[event];

			if (j != NO_EVENT && (then->counters[j].state == CGPERF_NOT_SUPPORTED ||
					      went_down(&then->counters[j], &now->counters[event])))
				d->earlier_event[event] = NO_EVENT;
		}
	}
}

int cgperf_reading_diff(const struct cgperf_reading *before, const struct cgperf_reading *after,
			struct cgperf_reading **ret)
{
	_cleanup_(differ_clear) struct differ d = {
		.arena = arena_new(sizeof(struct reading)),
		.by_path = ((const struct reading *)after)->by_path,
		.n_events = after->n_events,
	};
	const struct cgperf_cgroup **cgroups;
	const struct cgperf_uncore **uncore;
	struct reading *delta;
	const char **events;

	if (((const struct reading *)before)->by_path != d.by_path)
		return -EINVAL;
	if (!d.arena || index_earlier(&d, before, after) < 0)
		return -ENOMEM;
	forget_restarted_events(&d, after);

	events = arena_array(d.arena, const char *, after->n_events);
	cgroups = arena_array(d.arena, const struct cgperf_cgroup *, after->n_cgroups);
	uncore = arena_array(d.arena, const struct cgperf_uncore *, after->n_uncore);
	if (!events || !cgroups || !uncore)
		return -ENOMEM;

	for (size_t i = 0; i < after->n_events; i++)
		events[i] = arena_strdup(d.arena, after->events[i]);
	for (size_t i = 0; i < after->n_cgroups; i++)
		cgroups[i] = diff_cgroup(&d, after->cgroups[i]);
	for (size_t i = 0; i < after->n_uncore; i++)
		uncore[i] = diff_uncore(d.arena, before, after->uncore[i]);

	delta = arena_root(d.arena);
	delta->by_path = d.by_path;
	delta->public = (struct cgperf_reading){
		.time_ns = after->time_ns,
		.n_events = after->n_events,
		.events = events,
		.n_cgroups = after->n_cgroups,
		.cgroups = cgroups,
		.n_uncore = after->n_uncore,
		.uncore = uncore,
		.elapsed_ns = after->time_ns - MIN(before->time_ns, after->time_ns),
	};
	if (before->idle && after->idle)
		delta->public.idle = diff_counters(&d, before->idle, after->idle, false);
	if (before->lost && after->lost)
		delta->public.lost = diff_counters(&d, before->lost, after->lost, false);
	if (arena_failed(d.arena))
		return -ENOMEM;

	d.arena = NULL;
	*ret = &delta->public;
	return 0;
}
