/* SPDX-License-Identifier: MIT */

/* Each item of a subscription is one user of its counter. */

#include "daemon/counter/subscription.h"

const struct named_counter *subscription_find(const struct subscription *s, const char *name)
{
	for (size_t i = 0; i < s->n_items; i++)
		if (streq(s->items[i].spec.name, name))
			return &s->items[i];
	return NULL;
}

static int append(struct subscription *s, const struct event_spec *spec, struct counter *counter)
{
	_cleanup_(event_spec_clear) struct event_spec copy = { 0 };

	for (size_t i = 0; i < s->n_items; i++)
		if (s->items[i].counter == counter && streq(s->items[i].spec.name, spec->name))
			return 0;
	if (s->n_items >= MAX_EVENTS)
		return -E2BIG;

	if (event_spec_copy(spec, &copy) < 0 ||
	    GROW_ZEROED(s->items, s->n_items, s->n_items + 1) < 0)
		return -ENOMEM;

	copy.group += copy.group > 0 ? s->last_group : 0;
	s->items[s->n_items - 1] = (struct named_counter){ copy, counter };
	copy = (struct event_spec){ 0 };
	counter->users++;
	return 0;
}

int subscription_add(struct subscription *s, struct counters *set, const struct event_list *list,
		     const struct event_spec **ret_clash)
{
	struct counter *counters[MAX_EVENTS];
	size_t n_before = s->n_items;
	int r;

	for (size_t i = 0; i < list->n_specs; i++) {
		const struct named_counter *known = subscription_find(s, list->specs[i].name);

		if (known && !event_spec_same_event(&known->counter->spec, &list->specs[i])) {
			*ret_clash = &list->specs[i];
			return -EEXIST;
		}
	}

	r = counters_acquire(set, list, counters);
	if (r < 0)
		return r;

	for (size_t i = 0; i < list->n_specs; i++) {
		if (r >= 0)
			r = append(s, &list->specs[i], counters[i]);
		counters[i]->users--;
	}
	s->last_group += event_list_new_group(list);
	if (r < 0)
		subscription_truncate(s, n_before);
	return r;
}

static void release(struct named_counter *item)
{
	item->counter->users--;
	event_spec_clear(&item->spec);
}

void subscription_remove(struct subscription *s, const char *name)
{
	size_t n_kept = 0;

	for (size_t i = 0; i < s->n_items; i++) {
		if (streq(s->items[i].spec.name, name))
			release(&s->items[i]);
		else
			s->items[n_kept++] = s->items[i];
	}
	s->n_items = n_kept;
}

void subscription_truncate(struct subscription *s, size_t n_items)
{
	while (s->n_items > n_items)
		release(&s->items[--s->n_items]);
}

void subscription_clear(struct subscription *s)
{
	subscription_truncate(s, 0);
	free(TAKE_PTR(s->items));
}

size_t subscription_count_sole(const struct subscription *s)
{
	size_t n = 0;

	/* Of the items that share a counter, only the last sees all of its users. */
	for (size_t i = 0; i < s->n_items; i++) {
		unsigned uses = 0;

		for (size_t earlier = 0; earlier <= i; earlier++)
			uses += s->items[earlier].counter == s->items[i].counter;
		n += uses == s->items[i].counter->users;
	}
	return n;
}
