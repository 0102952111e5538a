/* SPDX-License-Identifier: MIT */

#include <assert.h>
#include <utlist.h>

#include "daemon/counter/cpu.h"
#include "daemon/counter/group.h"

static_assert(MAX_EVENTS <= MAX_CPU_EVENTS, "a plan must hold every event");
static_assert(COLUMN_FIRST_STEP + MAX_STEPS <= MAX_ROW_WORDS, "a row must hold every step");

/* A plan as the daemon sees it. */
struct setup {
	struct layout layout;
	struct group *groups[MAX_CPU_EVENTS]; /* Each field's, or NULL. */
};

struct cpu {
	struct perf_slots slots;
	struct drain drain;
	uint32_t generation; /* The journal's, when the events were opened or found impossible. */
	bool incomplete;
	struct group *clock; /* NULL unless counting. */
	struct group *groups;
	struct setup setup;
};

/* A plan and its setup in the making. */
struct draft {
	struct cpu *cpu;
	struct plan *plan;
	size_t n_steps;
	struct setup setup;
	int error;
};

int cpu_new(struct hooks *hooks, unsigned number, charge_handler handler, void *userdata,
	    struct cpu **ret)
{
	struct cpu *cpu = calloc(1, sizeof(*cpu));

	if (!cpu)
		return -ENOMEM;

	cpu->slots.hooks = hooks;
	cpu->slots.cpu = number;
	cpu->drain = (struct drain){
		.journal = hooks_journal(hooks, number),
		.queue_words = hooks_queue_words(hooks),
		.cpu = number,
		.handler = handler,
		.userdata = userdata,
	};
	*ret = cpu;
	return 0;
}

static void close_groups(struct cpu *cpu, bool keep_planned)
{
	struct group *group, *next;

	LL_FOREACH_SAFE(cpu->groups, group, next)
		if (!keep_planned || !group->planned) {
			LL_DELETE(cpu->groups, group);
			group_close(&cpu->slots, group);
		}
}

static void close_all(struct cpu *cpu)
{
	close_groups(cpu, false);
	if (cpu->clock)
		group_close(&cpu->slots, TAKE_PTR(cpu->clock));
	cpu->setup.layout.n_fields = 0;
	cpu->incomplete = false;
}

void cpu_free(struct cpu *cpu)
{
	if (!cpu)
		return;
	close_all(cpu);
	free(cpu);
}

bool cpu_is_counting(const struct cpu *cpu)
{
	return cpu->clock != NULL;
}

static uint32_t current_generation(const struct cpu *cpu)
{
	return __atomic_load_n(&cpu->drain.journal->generation, __ATOMIC_ACQUIRE);
}

bool cpu_needs_sync(const struct cpu *cpu)
{
	return cpu->incomplete || cpu->generation != current_generation(cpu);
}

/* Says how far each event covered the rows that are about to be drained. */
static void judge_coverage(struct cpu *cpu, struct layout *layout)
{
	struct group *previous = NULL;
	bool multiplexed = false;

	for (size_t i = 0; i < layout->n_fields; i++) {
		struct group *group = cpu->setup.groups[i];
		struct field *field = &layout->fields[i];

		if (group && group->hardware && group != previous)
			multiplexed = group_was_multiplexed(group);
		previous = group;

		if (cpu->clock->fresh || field->coverage == COVERAGE_IGNORED)
			field->coverage = COVERAGE_IGNORED;
		else if (group && group->fresh)
			field->coverage = COVERAGE_MISSED;
		else if (group && group->hardware && multiplexed)
			field->coverage = COVERAGE_MEASURED;
	}
}

static void drain(struct cpu *cpu)
{
	struct layout layout = cpu->setup.layout;

	judge_coverage(cpu, &layout);
	drain_sealed(&cpu->drain, &layout);

	for (size_t i = 0; i < layout.n_fields; i++) {
		struct field *field = &cpu->setup.layout.fields[i];

		field->coverage = field->count_column > 0 ? COVERAGE_FULL : COVERAGE_ABSENT;
		if (cpu->setup.groups[i])
			cpu->setup.groups[i]->fresh = false;
	}
}

/* Once hotplug has voided the plan, BPF adds no more rows, and the daemon can seal them itself. */
static void close_if_dead(struct cpu *cpu)
{
	struct journal *j = cpu->drain.journal;

	if (!cpu_is_counting(cpu) || cpu->generation == current_generation(cpu))
		return;

	j->sealed = j->head;
	j->n_seals++;
	drain(cpu);
	close_all(cpu);
}

static int flush(struct cpu *cpu, enum flush_command command)
{
	int r = hooks_flush(cpu->slots.hooks, cpu->slots.cpu, command);

	if (r >= 0)
		drain(cpu);
	return r;
}

int cpu_collect(struct cpu *cpu, bool wake)
{
	const volatile struct journal *j = cpu->drain.journal;
	int r = 0;

	if (!cpu_is_counting(cpu))
		return 0;

	if (wake || j->owner != OWNER_IDLE || j->head != j->sealed) {
		r = flush(cpu, FLUSH_SEAL);
		if (r >= 0)
			cpu->clock->fresh = false;
	}
	close_if_dead(cpu);
	return r == -ENXIO ? 0 : r;
}

static struct plan *spare_plan(struct cpu *cpu)
{
	struct journal *j = cpu->drain.journal;

	return &j->plans[!(j->active_plan & 1)];
}

void cpu_stop(struct cpu *cpu)
{
	if (cpu_is_counting(cpu)) {
		spare_plan(cpu)->generation = 0;
		if (flush(cpu, FLUSH_SEAL_AND_SWAP_PLANS) >= 0)
			close_all(cpu);
		close_if_dead(cpu);
	}
}

/* Returns the step's first column. */
static unsigned add_step(struct draft *d, unsigned slot, bool timed)
{
	unsigned column = d->plan->row_words;

	d->plan->steps[d->n_steps++] = (struct step){
		.key = d->cpu->slots.cpu * PERF_SLOTS + slot,
		.column = (uint16_t)column,
		.kind = timed ? STEP_TIMED : STEP_COUNT,
	};
	d->plan->row_words += timed ? 2 : 1;
	return column;
}

static void add_field(struct draft *d, const struct counter *counter, struct group *group,
		      unsigned count_column, unsigned running_column)
{
	size_t i = d->setup.layout.n_fields++;

	d->setup.groups[i] = group;
	d->setup.layout.fields[i] = (struct field){
		.slot = counter->slot,
		.count_column = count_column,
		.running_column = running_column,
		.coverage = !counter->started  ? COVERAGE_IGNORED
			    : count_column > 0 ? COVERAGE_FULL
					       : COVERAGE_ABSENT,
	};
}

static struct group *find_or_open_group(struct draft *d, const struct counter *const *members,
					size_t n)
{
	const struct perf_event_attr *attrs[MAX_EVENTS + 1];
	bool hardware = members[0]->spec.kind == EVENT_HARDWARE;
	struct cpu *cpu = d->cpu;
	struct group *group;
	int r;

	LL_SEARCH_SCALAR(cpu->groups, group, number, members[0]->group);
	if (group)
		return group;

	for (size_t i = 0; i < n; i++)
		attrs[i] = &event_spec_binding_on(&members[i]->spec, cpu->slots.cpu)->attr;
	if (hardware && !hooks_have_read_value(cpu->slots.hooks))
		attrs[n++] = &perf_task_clock;

	r = group_open(&cpu->slots, attrs, n, &group);
	if (r < 0) {
		if (perf_error_is_shortage(r))
			d->error = r;
		return NULL;
	}

	group->number = members[0]->group;
	group->hardware = hardware;
	LL_PREPEND(cpu->groups, group);
	return group;
}

/* A group's members share their running time, so it is read once: with the leader, or after all. */
static void add_members(struct draft *d, const struct counter *const *members, size_t n)
{
	struct group *group = find_or_open_group(d, members, n);
	unsigned running_column = 0;
	bool timed_leader;

	if (!group) {
		for (size_t i = 0; i < n; i++)
			add_field(d, members[i], NULL, 0, 0);
		return;
	}

	group->planned = true;
	timed_leader = group->hardware && group->n_events == n;
	if (group->hardware)
		running_column = d->plan->row_words + (timed_leader ? 1 : (unsigned)n);

	for (size_t i = 0; i < group->n_events; i++) {
		unsigned column = add_step(d, group->slots[i], timed_leader && i == 0);

		if (i < n)
			add_field(d, members[i], group, column, running_column);
	}
}

/* Adds the group that starts at `first`, and returns the counter after it. */
static const struct counter *add_group(struct draft *d, const struct counter *first)
{
	const struct counter *members[MAX_EVENTS], *counter;
	size_t n = 0;

	for (counter = first; counter; counter = counter->next) {
		if (counter->users == 0)
			continue;
		if (counter->group != first->group)
			break;
		if (event_spec_binding_on(&counter->spec, d->cpu->slots.cpu))
			members[n++] = counter;
		else
			add_field(d, counter, NULL, 0, 0);
	}
	if (n > 0)
		add_members(d, members, n);
	return counter;
}

static void draw_up(struct draft *d, const struct counters *set)
{
	struct group *group;

	LL_FOREACH(d->cpu->groups, group)
		group->planned = false;

	*d->plan = (struct plan){ .generation = d->cpu->generation, .row_words = COLUMN_CLOCK };
	add_step(d, d->cpu->clock->slots[0], false);

	for (const struct counter *counter = set->list; counter;) {
		if (counter->users > 0 && counter->source == SOURCE_PERF) {
			counter = add_group(d, counter);
			continue;
		}
		if (counter->users > 0 && counter->source == SOURCE_CLOCK)
			add_field(d, counter, NULL, COLUMN_CLOCK, 0);
		if (counter->users > 0 && counter->source == SOURCE_SWITCHES)
			add_field(d, counter, NULL, COLUMN_SWITCHES, 0);
		counter = counter->next;
	}
	d->setup.layout.row_words = d->plan->row_words;
}

static int open_clock(struct cpu *cpu)
{
	const struct perf_event_attr *attr = &perf_cpu_clock;
	int r;

	cpu->generation = current_generation(cpu);
	r = group_open(&cpu->slots, &attr, 1, &cpu->clock);
	cpu->incomplete = r < 0 && r != -ENODEV;
	return cpu->incomplete ? r : 0;
}

int cpu_sync(struct cpu *cpu, const struct counters *set)
{
	struct draft d = { .cpu = cpu, .plan = spare_plan(cpu) };
	int r;

	close_if_dead(cpu);
	if (!cpu_is_counting(cpu)) {
		r = open_clock(cpu);
		if (!cpu_is_counting(cpu))
			return r;
	}

	draw_up(&d, set);
	r = flush(cpu, FLUSH_SEAL_AND_SWAP_PLANS);
	if (r == -ENXIO) {
		close_if_dead(cpu);
		return 0;
	}
	if (r < 0) {
		/* The old plan stays, but its slots may go to other events before the next try. */
		cpu->setup.layout.n_fields = 0;
		cpu->incomplete = true;
		return r;
	}

	cpu->setup = d.setup;
	cpu->incomplete = d.error < 0;
	close_groups(cpu, true);

	/* Gives the fresh events their baselines. */
	r = cpu_collect(cpu, true);
	return r < 0 ? r : d.error;
}
