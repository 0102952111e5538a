/* SPDX-License-Identifier: MIT */

/* Decides which counter, and which group, serves each event that is asked for. */

#include <utlist.h>

#include "common/log.h"
#include "daemon/counter/counter.h"
#include "daemon/counter/key.h"

/* Some of a list's events, and where their counters go. */
struct members {
	size_t n;
	const struct event_spec *specs[MAX_EVENTS];
	struct counter **results[MAX_EVENTS];
};

static enum counter_feed feed_of(const struct event_spec *spec)
{
	const struct perf_event_attr *attr;

	if (spec->kind == EVENT_UNCORE)
		return FEED_UNCORE;
	if (spec->n_bindings != 1 || spec->bindings[0].attr.type != PERF_TYPE_SOFTWARE)
		return FEED_PERF;

	/* The kernel's clocks ignore modifiers, and CPU-wide they are one clock. */
	attr = &spec->bindings[0].attr;
	if (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK)
		return FEED_CLOCK;
	if (attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES && !attr->exclude_kernel &&
	    !attr->exclude_idle)
		return FEED_SWITCHES;
	return FEED_PERF;
}

static unsigned free_slot(const struct counters *set)
{
	for (unsigned slot = 0;; slot++) {
		const struct counter *counter;

		DL_SEARCH_SCALAR(set->list, counter, slot, slot);
		if (!counter)
			return slot;
	}
}

static void counter_free(struct counter *counter)
{
	uncore_close(&counter->uncore);
	event_spec_clear(&counter->spec);
	buffer_clear(&counter->names);
	free(counter->key);
	free(counter->reason);
	free(counter);
}
DEFINE_CLEANUP(struct counter *, counter_free)

/* Takes the key, which may be NULL for lack of memory. */
static struct counter *counter_new(unsigned slot, char *key)
{
	struct counter *counter = key ? calloc(1, sizeof(*counter)) : NULL;

	if (!counter) {
		free(key);
		return NULL;
	}
	counter->slot = slot;
	counter->key = key;
	return counter;
}

static struct counter *counter_add(struct counters *set, const struct event_spec *spec,
				   unsigned group)
{
	_cleanup_(counter_freep) struct counter *counter =
		counter_new(free_slot(set), key_of(spec));

	if (!counter || event_spec_copy(spec, &counter->spec) < 0)
		return NULL;
	counter->feed = feed_of(spec);
	counter->group = group;
	DL_APPEND(set->list, counter);
	return TAKE_PTR(counter);
}

struct counter *counters_add_saved(struct counters *set, unsigned slot, const char *key)
{
	struct counter *counter = counter_new(slot, key_respell(key, set->pmus));

	if (!counter)
		return NULL;
	counter->started = counter->configured = true;
	DL_APPEND(set->list, counter);
	return counter;
}

struct counter *counters_add_twin(struct counters *set, struct counter *original)
{
	struct counter *twin = counter_add(set, &original->spec, original->group);

	if (!twin)
		return NULL;

	twin->feed = original->feed;
	twin->reason = original->reason ? strdup(original->reason) : NULL;
	DL_DELETE(set->list, twin);
	DL_APPEND_ELEM(set->list, original, twin);
	return twin;
}

void counters_delete(struct counters *set, struct counter *counter)
{
	DL_DELETE(set->list, counter);
	counter_free(counter);
}

void counters_clear(struct counters *set)
{
	while (set->list)
		counters_delete(set, set->list);
}

static void refuse(struct counter *counter, int error)
{
	counter->feed = FEED_NONE;
	if (error == -ENOENT || error == -EOPNOTSUPP || error == -ENODEV)
		set_message(&counter->reason, 0, "this machine has no such event");
	else
		set_message(&counter->reason, error, "the kernel refuses this event: %m");
}

static bool counts(const struct counter *counter, const struct event_spec *spec)
{
	return counter->users > 0 && counter->feed != FEED_NONE &&
	       event_spec_same_event(&counter->spec, spec);
}

static bool is_alone(const struct counters *set, const struct counter *counter)
{
	return (counter == set->list || counter->prev->group != counter->group) &&
	       (!counter->next || counter->next->group != counter->group);
}

struct counter *counters_find(const struct counters *set, const struct event_spec *spec)
{
	struct counter *counter, *found = NULL;

	/* An event on its own gets onto the PMU more easily than one in a group. */
	DL_FOREACH(set->list, counter)
		if (counts(counter, spec) && (!found || is_alone(set, counter)))
			found = counter;
	return found;
}

/* Group 0 has the events that the machine refuses. */
static struct counter *find_in_group(const struct counters *set, unsigned group,
				     const struct event_spec *spec)
{
	struct counter *counter;

	DL_FOREACH(set->list, counter)
		if (counter->group == group && counter->users > 0 &&
		    (group == 0 || counter->feed != FEED_NONE) &&
		    event_spec_same_event(&counter->spec, spec))
			return counter;
	return NULL;
}

static int acquire_single(struct counters *set, const struct event_spec *spec, struct counter **ret)
{
	struct counter *counter = counters_find(set, spec) ?: find_in_group(set, 0, spec);
	int r = 0;

	if (!counter) {
		counter = counter_add(set, spec, ++set->last_group);
		if (!counter)
			return -ENOMEM;

		if (counter->feed == FEED_UNCORE)
			r = uncore_open(&counter->uncore, &counter->spec, set->pmus);
		else if (counter->feed == FEED_PERF)
			r = perf_try_event(spec, set->cpus);
		if (perf_error_is_shortage(r))
			return r;
		if (r < 0) {
			refuse(counter, r);
			counter->group = 0;
		}
	}

	counter->users++;
	*ret = counter;
	return 0;
}

static bool group_has_all(const struct counters *set, unsigned group, const struct members *m)
{
	for (size_t i = 0; i < m->n; i++)
		if (!find_in_group(set, group, m->specs[i]))
			return false;
	return true;
}

/* The number of a group that has all of them, or 0. */
static unsigned find_group(const struct counters *set, const struct members *m)
{
	const struct counter *counter;

	DL_FOREACH(set->list, counter)
		if (counts(counter, m->specs[0]) && group_has_all(set, counter->group, m))
			return counter->group;
	return 0;
}

static bool repeats_earlier(const struct members *m, size_t i)
{
	for (size_t earlier = 0; earlier < i; earlier++)
		if (event_spec_same_event(m->specs[earlier], m->specs[i]))
			return true;
	return false;
}

static int try_group_on(const struct members *m, unsigned cpu)
{
	const struct perf_event_attr *attrs[MAX_EVENTS];
	size_t n = 0;

	for (size_t i = 0; i < m->n; i++) {
		const struct event_binding *binding = event_spec_binding_on(m->specs[i], cpu);

		if (binding && !repeats_earlier(m, i))
			attrs[n++] = &binding->attr;
	}
	return perf_try_group(attrs, n, cpu);
}

/* Tries one CPU of each core type. */
static int try_group(const struct counters *set, const struct members *m)
{
	struct cpuset samples = { 0 };

	for (size_t i = 0; i < m->n; i++)
		for (size_t b = 0; b < m->specs[i]->n_bindings; b++) {
			unsigned cpu = perf_cpu_for(&m->specs[i]->bindings[b], set->cpus);

			if (cpu < MAX_CPUS)
				cpuset_add(&samples, cpu);
		}

	CPUSET_FOREACH(cpu, &samples) {
		int r = try_group_on(m, cpu);

		if (r < 0)
			return r;
	}
	return 0;
}

static int acquire_together(struct counters *set, const struct members *m)
{
	unsigned group = find_group(set, m);
	int verdict = group > 0 ? 0 : try_group(set, m);

	if (perf_error_is_shortage(verdict))
		return verdict;

	if (verdict < 0 && m->specs[0]->weak_group) {
		int r = 0;

		for (size_t i = 0; r >= 0 && i < m->n; i++)
			r = acquire_single(set, m->specs[i], m->results[i]);
		return r;
	}

	if (group == 0)
		group = ++set->last_group;

	for (size_t i = 0; i < m->n; i++) {
		struct counter *counter = find_in_group(set, group, m->specs[i])
						  ?: counter_add(set, m->specs[i], group);

		if (!counter)
			return -ENOMEM;
		if (verdict < 0) {
			counter->feed = FEED_NONE;
			set_message(&counter->reason, 0,
				    "its group of %zu events is too big for the PMU; split the "
				    "group, or add :W to it",
				    m->n);
		}
		counter->users++;
		*m->results[i] = counter;
	}
	return 0;
}

/*
 * Only hardware events stay in their group. A software event loses nothing by counting all the
 * time, and an unsupported one should not take the others down.
 */
static int acquire_group(struct counters *set, const struct event_spec *specs, size_t n,
			 struct counter **ret)
{
	struct members m = { 0 };

	for (size_t i = 0; i < n; i++) {
		int r;

		if (n > 1 && specs[i].kind == EVENT_HARDWARE &&
		    (counters_find(set, &specs[i]) || perf_try_event(&specs[i], set->cpus) >= 0)) {
			m.specs[m.n] = &specs[i];
			m.results[m.n++] = &ret[i];
			continue;
		}

		r = acquire_single(set, &specs[i], &ret[i]);
		if (r < 0)
			return r;
	}

	if (m.n == 1)
		return acquire_single(set, m.specs[0], m.results[0]);
	return m.n > 0 ? acquire_together(set, &m) : 0;
}

int counters_acquire(struct counters *set, const struct event_list *list, struct counter **ret)
{
	struct counter *acquired[MAX_EVENTS] = { 0 };
	const struct event_spec *specs = list->specs;
	int r = list->n_specs > MAX_EVENTS ? -E2BIG : 0;

	for (size_t end, first = 0; r >= 0 && first < list->n_specs; first = end) {
		end = first + 1;
		while (end < list->n_specs && specs[first].group > 0 &&
		       specs[end].group == specs[first].group)
			end++;
		r = acquire_group(set, &specs[first], end - first, &acquired[first]);
	}

	for (size_t i = 0; i < MIN(list->n_specs, MAX_EVENTS); i++) {
		if (r >= 0)
			ret[i] = acquired[i];
		else if (acquired[i])
			acquired[i]->users--;
	}
	return r;
}

bool counters_have_changed(const struct counters *set)
{
	const struct counter *counter;

	DL_FOREACH(set->list, counter)
		if (counter->users == 0 || !counter->started)
			return true;
	return false;
}

size_t counters_in_use(const struct counters *set)
{
	const struct counter *counter;
	size_t n = 0;

	DL_FOREACH(set->list, counter)
		n += counter->users > 0;
	return n;
}

void counters_regroup(struct counters *set)
{
	struct counter *unused, *counter;

	DL_FOREACH(set->list, unused) {
		unsigned group = unused->group;

		if (unused->users > 0 || group == 0)
			continue;

		set->last_group++;
		DL_FOREACH(set->list, counter)
			if (counter->group == group)
				counter->group = counter->users > 0 ? set->last_group : 0;
	}
}
