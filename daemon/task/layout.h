/* SPDX-License-Identifier: MIT */
#pragma once

/* What one CPU reads for tasks, and what the sums in its rows mean. Makes no system call. */

#include "bpf/tasks.h"
#include "daemon/source/cpu.h"

#define NO_COLUMN UINT16_MAX

/* A zeroed struct is that of a CPU that is not counting. */
struct task_layout {
	struct task_plan plan; /* With no baselines. */
	uint32_t generation;   /* Of the CPU's perf events. */
	uint32_t n_fields;
	struct task_field {
		uint16_t slot, count_column, running_column; /* The columns may be NO_COLUMN. */
		uint16_t nature;
		uint32_t group;
	} fields[MAX_CPU_EVENTS];
};

/* Makes a layout that has the events which the CPU counts for cgroups. */
void task_layout_draw_up(struct task_layout *layout, const struct cpu *cpu);

/* How the layout's events have fared on the CPU, as of its last flush. */
struct task_conditions {
	bool always_on[MAX_CPU_EVENTS]; /* By field. */
	bool pmu_stopped, software_stopped;
};

/* What it cannot tell any more, of a group that has been closed, stays as it was. */
void task_conditions_update(struct task_conditions *c, const struct task_layout *layout,
			    const struct cpu *cpu);

/* Gives a sample for each field. */
void task_layout_read(const struct task_layout *layout, const struct task_conditions *c,
		      const struct task_row *row, struct sample samples[MAX_CPU_EVENTS]);
