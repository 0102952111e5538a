/* SPDX-License-Identifier: MIT */

#include <assert.h>

#include "daemon/counter/drain.h"
#include "daemon/counter/plan.h"

static_assert(MAX_EVENTS <= MAX_CPU_EVENTS, "a plan must hold every event");
static_assert(COLUMN_FIRST_STEP + MAX_STEPS <= MAX_ROW_WORDS, "a row must hold every step");

/* Returns the step's first column. */
static unsigned add_step(struct draft *d, const struct cpu_groups *groups, unsigned slot,
			 bool timed)
{
	unsigned column = d->plan->row_words;

	d->plan->steps[d->n_steps++] = (struct step){
		.key = groups->cpu * PERF_SLOTS + slot,
		.column = (uint16_t)column,
		.kind = timed ? STEP_TIMED : STEP_COUNT,
	};
	d->plan->row_words += timed ? 2 : 1;
	return column;
}

static void add_field(struct draft *d, const struct counter *counter, struct group *group,
		      unsigned count_column, unsigned running_column)
{
	d->field_groups[d->plan->n_fields] = group;
	d->plan->fields[d->plan->n_fields++] = (struct field){
		.slot = (uint16_t)counter->slot,
		.count_column = (uint16_t)count_column,
		.running_column = (uint16_t)running_column,
	};
}

/* A group's members share their running time, so it is read once: with the leader, or after all. */
static void add_members(struct draft *d, struct cpu_groups *groups,
			const struct counter *const *members, size_t n)
{
	const struct perf_event_attr *attrs[MAX_EVENTS + 1];
	bool hardware = members[0]->spec.kind == EVENT_HARDWARE;
	bool timed_leader = hardware && hooks_have_read_value(groups->hooks);
	unsigned running_column = 0;
	size_t n_events = n;
	struct group *group;
	int r;

	for (size_t i = 0; i < n; i++)
		attrs[i] = &event_spec_binding_on(&members[i]->spec, groups->cpu)->attr;
	if (hardware && !timed_leader)
		attrs[n_events++] = &perf_task_clock;

	r = cpu_groups_use(groups, members[0]->group, attrs, n_events, &group);
	if (r < 0) {
		if (perf_error_is_shortage(r))
			d->error = r;
		for (size_t i = 0; i < n; i++)
			add_field(d, members[i], NULL, 0, 0);
		return;
	}

	if (hardware)
		running_column = d->plan->row_words + (timed_leader ? 1 : (unsigned)n);

	for (size_t i = 0; i < n_events; i++) {
		unsigned column =
			add_step(d, groups, group->members[i].slot, timed_leader && i == 0);

		if (i < n)
			add_field(d, members[i], group, column, running_column);
	}
}

/* Adds the group that starts at `first`, and returns the counter after it. */
static const struct counter *add_group(struct draft *d, struct cpu_groups *groups,
				       const struct counter *first)
{
	const struct counter *members[MAX_EVENTS], *counter;
	size_t n = 0;

	for (counter = first; counter; counter = counter->next) {
		if (counter->users == 0)
			continue;
		if (counter->group != first->group)
			break;
		if (event_spec_binding_on(&counter->spec, groups->cpu))
			members[n++] = counter;
		else
			add_field(d, counter, NULL, 0, 0);
	}
	if (n > 0)
		add_members(d, groups, members, n);
	return counter;
}

int plan_draw_up(struct draft *d, struct cpu_groups *groups, const struct counters *set)
{
	const struct perf_event_attr *attr = &perf_cpu_clock;
	struct group *clock;
	int r;

	cpu_groups_unplan(groups);
	r = cpu_groups_use(groups, GROUP_CLOCK, &attr, 1, &clock);
	if (r < 0)
		return r;

	*d->plan = (struct plan){ .row_words = COLUMN_CLOCK };
	add_step(d, groups, clock->members[0].slot, false);

	for (const struct counter *counter = set->list; counter;) {
		enum counter_source source = counter->users > 0 ? counter->source : SOURCE_NONE;

		if (source == SOURCE_CLOCK)
			add_field(d, counter, NULL, COLUMN_CLOCK, 0);
		if (source == SOURCE_SWITCHES)
			add_field(d, counter, NULL, COLUMN_SWITCHES, 0);
		counter = source == SOURCE_PERF ? add_group(d, groups, counter) : counter->next;
	}
	return 0;
}
