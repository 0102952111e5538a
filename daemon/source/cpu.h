/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * One CPU's perf events, the plan by which BPF reads them, and its journal. Each of cpu_resume(),
 * cpu_seal(), cpu_sync() and cpu_stop() may seal rows, which have to be drained before the next.
 */

#include "daemon/counter/counter.h"
#include "daemon/source/drain.h"
#include "daemon/source/hooks.h"

struct cpu;

int cpu_new(struct hooks *hooks, unsigned number, struct cpu **ret);
void cpu_free(struct cpu *cpu);

/* Takes over an earlier daemon's journal. `logged` says that its sealed rows are in the totals. */
int cpu_resume(struct cpu *cpu, bool logged);

/*
 * Makes the CPU count the counters that have users, with no gap in those that it counts already.
 * An offline CPU is no error. After an error it counts what it could open.
 */
int cpu_sync(struct cpu *cpu, const struct counters *set);

/* Stops counting, and leaves the CPU alone. */
void cpu_stop(struct cpu *cpu);

/* Seals all that has been counted so far. Without `wake`, spares a CPU that has only slept. */
int cpu_seal(struct cpu *cpu, bool wake);

/* Its sealed rows, or NULL if there are none. Call cpu_release() when they have been logged. */
struct drain *cpu_begin_drain(struct cpu *cpu);
void cpu_release(struct cpu *cpu);

/* The kinds of loss that it has had since cpu_release(), each as 1 << enum loss. */
unsigned cpu_losses(struct cpu *cpu);

/* Makes its plans leave out the slots that the change empties. */
void cpu_forget_slots(struct cpu *cpu, const struct slot_map *map);

bool cpu_is_counting(const struct cpu *cpu);

/* It has gone down or come up, or an error left it without some event. */
bool cpu_needs_sync(const struct cpu *cpu);
