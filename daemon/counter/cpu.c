/* SPDX-License-Identifier: MIT */

#include "daemon/counter/cpu.h"
#include "daemon/counter/plan.h"

struct cpu {
	struct cpu_groups groups;
	struct drain drain;
	struct group *field_groups[MAX_CPU_EVENTS]; /* Of the active plan. */
	uint32_t generation; /* The journal's, when the events were opened or found impossible. */
	bool counting;
	bool incomplete;
};

int cpu_new(struct hooks *hooks, unsigned number, const struct sink *sink, struct cpu **ret)
{
	struct cpu *cpu = calloc(1, sizeof(*cpu));

	if (!cpu)
		return -ENOMEM;

	cpu->groups.hooks = hooks;
	cpu->groups.cpu = number;
	cpu->drain = (struct drain){
		.journal = hooks_journal(hooks, number),
		.queue_words = hooks_queue_words(hooks),
		.cpu = number,
		.sink = *sink,
	};
	*ret = cpu;
	return 0;
}

void cpu_free(struct cpu *cpu)
{
	if (cpu)
		cpu_groups_abandon(&cpu->groups);
	free(cpu);
}

bool cpu_is_counting(const struct cpu *cpu)
{
	return cpu->counting;
}

static uint32_t current_generation(const struct cpu *cpu)
{
	return __atomic_load_n(&cpu->drain.journal->generation, __ATOMIC_ACQUIRE);
}

bool cpu_needs_sync(const struct cpu *cpu)
{
	return cpu->incomplete || cpu->generation != current_generation(cpu);
}

static struct plan *active_plan(struct cpu *cpu)
{
	return &cpu->drain.journal->plans[cpu->drain.journal->active_plan & 1];
}

static struct plan *spare_plan(struct cpu *cpu)
{
	return &cpu->drain.journal->plans[~cpu->drain.journal->active_plan & 1];
}

static void drain(struct cpu *cpu)
{
	const struct journal *j = cpu->drain.journal;
	const struct plan *plan = &j->plans[j->sealed_plan & 1];
	bool always_on[MAX_CPU_EVENTS] = { 0 };

	for (size_t i = 0; i < plan->n_fields; i++) {
		struct group *group = cpu->field_groups[i];

		if (i > 0 && group == cpu->field_groups[i - 1])
			always_on[i] = always_on[i - 1];
		else if (group && plan->fields[i].running_column > 0)
			always_on[i] = !group_was_multiplexed(group);
	}
	drain_sealed(&cpu->drain, always_on);
}

int cpu_resume(struct cpu *cpu, bool drained)
{
	const struct plan *active = active_plan(cpu);

	if (drained)
		drain_discard(&cpu->drain);
	else
		drain(cpu);

	cpu->generation = active->generation;
	cpu->counting = active->generation != 0;
	return cpu_groups_inherit(&cpu->groups, active);
}

static void close_all(struct cpu *cpu)
{
	cpu_groups_unplan(&cpu->groups);
	cpu_groups_close_unplanned(&cpu->groups);
	memset(cpu->field_groups, 0, sizeof(cpu->field_groups));
	cpu->counting = cpu->incomplete = false;
}

/* Once hotplug has voided the plan, BPF adds no more rows, and the daemon can seal them itself. */
static void close_if_dead(struct cpu *cpu)
{
	volatile struct journal *j = cpu->drain.journal;

	if (cpu->generation == current_generation(cpu))
		return;

	if (cpu->counting) {
		j->sealed_plan = j->active_plan;
		j->sealed = j->head;
		j->n_seals++;
		drain(cpu);
	}
	close_all(cpu);
}

/* An offline CPU is no error. Returns whether the flush took place. */
static int flush(struct cpu *cpu, enum flush_command command)
{
	int r = hooks_flush(cpu->groups.hooks, cpu->groups.cpu, command);

	if (r < 0)
		return r == -ENXIO ? false : r;
	drain(cpu);
	return true;
}

int cpu_collect(struct cpu *cpu, bool wake)
{
	const volatile struct journal *j = cpu->drain.journal;
	int r = 0;

	if (cpu->counting && (wake || j->owner != OWNER_IDLE || j->head != j->sealed))
		r = flush(cpu, FLUSH_SEAL);
	close_if_dead(cpu);
	return MIN(r, 0);
}

void cpu_stop(struct cpu *cpu)
{
	if (!cpu->counting)
		return;

	*spare_plan(cpu) = (struct plan){ 0 };
	if (flush(cpu, FLUSH_SEAL_AND_SWAP_PLANS) > 0)
		close_all(cpu);
	close_if_dead(cpu);
}

int cpu_sync(struct cpu *cpu, const struct counters *set)
{
	struct draft d = { .plan = spare_plan(cpu) };
	uint32_t generation = current_generation(cpu);
	int r;

	close_if_dead(cpu);
	if (cpu->counting)
		d.before = active_plan(cpu);
	else
		cpu->generation = generation;

	r = plan_draw_up(&d, &cpu->groups, set);
	if (r >= 0) {
		d.plan->generation = cpu->generation;
		r = flush(cpu, FLUSH_SEAL_AND_SWAP_PLANS);
	}

	if (r > 0) {
		memcpy(cpu->field_groups, d.field_groups, sizeof(d.field_groups));
		cpu_groups_close_unplanned(&cpu->groups);
		cpu->counting = true;
		r = d.error;
	} else if (r < 0 && r != -ENODEV) {
		/* The old plan stays, but its slots may go to other events before the next try. */
		active_plan(cpu)->n_fields = 0;
	}

	cpu->incomplete = r < 0 && r != -ENODEV;
	close_if_dead(cpu);
	return cpu->incomplete ? r : 0;
}
