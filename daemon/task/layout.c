/* SPDX-License-Identifier: MIT */

/*
 * The plan for tasks follows from the CPU's plan for cgroups, which has already settled which
 * events are open there, paused or missing. Only the clock and the count of switches are its own.
 */

#include <utlist.h>

#include "daemon/task/layout.h"

static enum task_step_kind kind_of(const struct step *step)
{
	switch (step->kind) {
	case STEP_TIMED:
		return TASK_STEP_TIMED;
	case STEP_RUNNING:
		return TASK_STEP_RUNNING;
	default:
		return TASK_STEP_COUNT;
	}
}

/* Gives the column that has what a column of the cgroups' plan has. Adds a step if it has to. */
static uint16_t translate(struct task_plan *plan, const struct plan *source, unsigned column)
{
	struct task_step wanted;
	size_t i = 0;

	if (column == 0 || column == COLUMN_OF_WAITS)
		return NO_COLUMN;
	if (column == COLUMN_CLOCK)
		return TASK_COLUMN_CLOCK;
	if (column == COLUMN_SWITCHES)
		return TASK_COLUMN_SWITCHES;

	wanted = (struct task_step){ source->steps[column - COLUMN_FIRST_STEP].key,
				     kind_of(&source->steps[column - COLUMN_FIRST_STEP]) };
	while (plan->steps[i].kind != TASK_STEP_END &&
	       memcmp(&plan->steps[i], &wanted, sizeof(wanted)) != 0)
		i++;
	plan->steps[i] = wanted;
	plan->row_words = MAX(plan->row_words, TASK_ROW_WORDS(i + 1));
	return (uint16_t)(TASK_COLUMN_FIRST_STEP + i);
}

void task_layout_draw_up(struct task_layout *layout, const struct cpu *cpu)
{
	const struct journal *j = cpu->drain.journal;
	const struct plan *source = &j->plans[j->active_plan & 1];

	memset(layout, 0, sizeof(*layout));
	if (!cpu->counting)
		return;

	layout->generation = cpu->generation;
	layout->plan.row_words = TASK_ROW_WORDS(0);
	for (size_t i = 0; i < source->n_fields; i++) {
		const struct field *from = &source->fields[i];
		struct task_field *to = &layout->fields[layout->n_fields];

		if (from->slot == NO_SLOT)
			continue;

		/* In this order, so that a running time follows its timed step. */
		to->count_column = translate(&layout->plan, source, from->count_column);
		to->running_column = translate(&layout->plan, source, from->running_column);
		to->slot = from->slot;
		to->nature = from->nature;
		to->group = cpu->field_groups[i] ? cpu->field_groups[i]->number : 0;
		layout->n_fields++;
	}
}

void task_conditions_update(struct task_conditions *c, const struct task_layout *layout,
			    const struct cpu *cpu)
{
	c->pmu_stopped = cpu->drain.pmu_stopped;
	c->software_stopped = cpu->drain.software_stopped;
	for (size_t i = 0; i < layout->n_fields; i++) {
		const struct group *group;

		LL_SEARCH_SCALAR(cpu->groups.list, group, number, layout->fields[i].group);
		if (group)
			c->always_on[i] = !group_was_multiplexed(group);
	}
}

void task_layout_read(const struct task_layout *layout, const struct task_conditions *c,
		      const struct task_row *row, struct sample samples[MAX_CPU_EVENTS])
{
	uint64_t clock_ns = row->sums[TASK_COLUMN_CLOCK];

	for (size_t i = 0; i < layout->n_fields; i++) {
		const struct task_field *field = &layout->fields[i];
		struct sample *s = &samples[i];

		*s = (struct sample){ field->slot, field->running_column != NO_COLUMN,
				      .tally.enabled_ns = clock_ns };
		if (field->count_column == NO_COLUMN || (s->multiplexed && c->pmu_stopped) ||
		    (field->nature == FIELD_SOFTWARE && c->software_stopped))
			continue;

		/* The two clocks are read a moment apart, so the running time can be ahead. */
		s->tally.raw = row->sums[field->count_column];
		s->tally.running_ns = s->multiplexed && !c->always_on[i]
					      ? MIN(row->sums[field->running_column], clock_ns)
					      : clock_ns;
	}
}
