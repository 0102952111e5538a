/* SPDX-License-Identifier: MIT */

/* A plan has steps, which tell BPF what to read, and fields, which tell the daemon what they mean.
 */

#include <assert.h>

#include "daemon/source/drain.h"
#include "daemon/source/plan.h"

static_assert(MAX_EVENTS <= MAX_CPU_EVENTS, "a plan must hold every event");

static uint16_t find_step(const struct plan *plan, uint32_t key, enum step_kind kind)
{
	for (uint16_t i = 0; plan && plan->steps[i].kind != STEP_END; i++)
		if (plan->steps[i].key == key && plan->steps[i].kind == kind)
			return i;
	return MAX_STEPS;
}

/* Returns the step's column. */
static unsigned add_step(struct draft *d, const struct cpu_groups *groups, unsigned cell,
			 enum step_kind kind)
{
	uint32_t key = groups->cpu * PERF_CELLS + cell;

	d->plan->steps[d->plan->row_words - COLUMN_FIRST_STEP] = (struct step){
		.key = key,
		.kind = kind,
		.previous = find_step(d->before, key, kind),
		.baseline = NO_BASELINE,
	};
	return d->plan->row_words++;
}

static void add_field(struct draft *d, const struct counter *counter, struct group *group,
		      unsigned count_column)
{
	d->field_groups[d->plan->n_fields] = group;
	d->plan->fields[d->plan->n_fields++] = (struct field){
		.slot = (uint16_t)counter->slot,
		.count_column = (uint16_t)count_column,
	};
}

static enum step_kind untimed_kind(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_CPU_MIGRATIONS
		       ? STEP_MIGRATIONS
		       : STEP_COUNT;
}

/* On a hybrid machine the upper half of config names the PMU. */
static bool counts_all_cycles(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE &&
	       (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES && !attr->exclude_kernel &&
	       !attr->exclude_user && !attr->exclude_host;
}

/* Twins are neighbours, and share one perf event. */
static bool is_twin(const struct counter *const *members, size_t i)
{
	return i > 0 && streq(members[i]->key, members[i - 1]->key);
}

/* A group's members share their running time, so it is read once: with the leader, or after all. */
static void add_members(struct draft *d, struct cpu_groups *groups,
			const struct counter *const *members, size_t n)
{
	const struct perf_event_attr *attrs[MAX_EVENTS + 1];
	bool hardware = members[0]->spec.kind == EVENT_HARDWARE;
	bool timed_leader = hardware && groups->hooks->have_read_value;
	bool clock_member = hardware && !timed_leader;
	struct field *fields = &d->plan->fields[d->plan->n_fields];
	unsigned column = 0, running_column = 0;
	size_t n_events = 0;
	struct group *group;
	int r;

	for (size_t i = 0; i < n; i++)
		if (!is_twin(members, i))
			attrs[n_events++] =
				&event_spec_binding_on(&members[i]->spec, groups->cpu)->attr;
	attrs[n_events] = &perf_task_clock;

	r = cpu_groups_use(groups, members[0]->group, attrs, n_events + clock_member, &group);
	if (r < 0) {
		if (perf_error_is_shortage(r))
			d->error = r;
		for (size_t i = 0; i < n; i++)
			add_field(d, members[i], NULL, 0);
		return;
	}

	for (size_t i = 0, event = 0; i < n; i++) {
		if (!is_twin(members, i)) {
			unsigned cell = group->members[event].cell;
			bool timed = timed_leader && i == 0;

			column = add_step(d, groups, cell,
					  timed ? STEP_TIMED : untimed_kind(attrs[event]));
			if (timed)
				running_column = add_step(d, groups, cell, STEP_RUNNING);
			event++;
		}
		add_field(d, members[i], group, column);
		fields[i].is_pulse = counts_all_cycles(attrs[event - 1]);
	}
	if (clock_member)
		running_column = add_step(d, groups, group->members[n_events].cell, STEP_COUNT);

	for (size_t i = 0; i < n; i++)
		fields[i].running_column = (uint16_t)running_column;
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
			add_field(d, counter, NULL, 0);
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
	add_step(d, groups, clock->members[0].cell, STEP_COUNT);

	for (const struct counter *counter = set->list; counter;) {
		enum counter_feed feed = counter->users > 0 ? counter->feed : FEED_NONE;

		/* An event that was counted once, and may be again, shows the time that it misses.
		 */
		if (feed == FEED_NONE && counter->users > 0 && counter->since_ns > 0)
			add_field(d, counter, NULL, 0);
		if (feed == FEED_CLOCK)
			add_field(d, counter, NULL, COLUMN_CLOCK);
		if (feed == FEED_SWITCHES)
			add_field(d, counter, NULL, COLUMN_SWITCHES);
		counter = feed == FEED_PERF ? add_group(d, groups, counter) : counter->next;
	}
	return 0;
}
