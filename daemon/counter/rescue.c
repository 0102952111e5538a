/* SPDX-License-Identifier: MIT */

/* A holder's events are acquired again as it asked for them, now that the group is not shared. */

#include <utlist.h>

#include "common/log.h"
#include "daemon/counter/lineage.h"
#include "daemon/counter/rescue.h"

/* Twins count as one. */
static size_t group_size(const struct counters *set, unsigned group)
{
	const struct counter *counter, *last = NULL;
	size_t n = 0;

	DL_FOREACH(set->list, counter)
		if (counter->group == group && counter->users > 0) {
			n += !last || !streq(last->key, counter->key);
			last = counter;
		}
	return n;
}

void rescue_mark(struct counters *set, unsigned group, const struct cpuset *cpus)
{
	_cleanup_(buffer_clear) struct buffer list = { 0 };
	bool starved = cpuset_next(cpus, 0) < MAX_CPUS, told = false;
	struct counter *counter;

	cpuset_format(cpus, &list);
	DL_FOREACH(set->list, counter) {
		if (counter->group != group || counter->feed != FEED_PERF)
			continue;

		free(TAKE_PTR(counter->reason));
		if (starved)
			set_message(&counter->reason, 0,
				    "its group of %zu events never gets onto the PMU of CPU %s, as "
				    "the NMI watchdog or another pinned event holds a counter that "
				    "it needs; split the group, or add :W to it",
				    group_size(set, group), list.data ?: "?");
		if (starved && !counter->starved && !told && counter->reason) {
			log_with(LOG_FIELDS(FIELD_EVENT(counter->spec.name)), LOG_WARNING, 0,
				 "closing %s: %s", counter->spec.name, counter->reason);
			told = true;
		}
		counter->starved = starved;
	}
}

/* The items were one request, or one single event, and all have counters of one starved group. */
static void rescue_items(struct counters *set, struct named_counter **items, size_t n)
{
	struct event_spec specs[MAX_EVENTS];
	struct counter *counters[MAX_EVENTS];
	size_t n_distinct = 0, n_shared = 0;
	bool whole;

	for (size_t i = 0; i < n; i++) {
		bool repeated = false;

		for (size_t earlier = 0; earlier < i; earlier++)
			repeated |= streq(items[earlier]->counter->key, items[i]->counter->key);
		n_distinct += !repeated;
		n_shared += items[i]->counter->users > 1;
	}
	whole = n_distinct >= group_size(set, items[0]->counter->group);
	if ((whole && !items[0]->spec.weak_group) || counters_in_use(set) + n_shared > MAX_EVENTS)
		return;

	for (size_t i = 0; i < n; i++) {
		struct event_spec *spec = &items[i]->spec;

		if (whole && !spec->is_leader && !spec->needs_leader)
			spec->group = 0;
		spec->weak_group &= !whole;
		specs[i] = *spec;
	}
	if (counters_acquire(set, &(struct event_list){ n, specs }, counters) < 0)
		return;

	for (size_t i = 0; i < n; i++) {
		struct counter *old = items[i]->counter;

		items[i]->counter = counters[i];
		old->users--;
		if (lineage_link(set, items[i], old) < 0)
			(void)log_oom();
	}
}

void rescue_subscription(struct counters *set, struct subscription *s)
{
	for (size_t first = 0; first < s->n_items; first++) {
		struct named_counter *leader = &s->items[first], *items[MAX_EVENTS] = { leader };
		bool seen = false;
		size_t n = 1;

		if (!leader->counter->starved)
			continue;

		for (size_t i = 0; leader->spec.group > 0 && i < s->n_items; i++) {
			if (i == first || s->items[i].spec.group != leader->spec.group ||
			    s->items[i].counter->group != leader->counter->group)
				continue;
			seen |= i < first;
			items[n++] = &s->items[i];
		}
		if (!seen)
			rescue_items(set, items, n);
	}
}
