/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/counter/counter.h"
#include "daemon/counter/drain.h"
#include "daemon/counter/hooks.h"

/* One CPU's perf events, and the plan by which BPF reads them. */
struct cpu;

int cpu_new(struct hooks *hooks, unsigned number, const struct sink *sink, struct cpu **ret);
void cpu_free(struct cpu *cpu);

/* Goes on from where an earlier daemon left the journal, which had or had not `drained` it. */
int cpu_resume(struct cpu *cpu, bool drained);

/*
 * Makes the CPU count the counters that have users, with no gap in those that it counts already.
 * An offline CPU is no error. After an error it counts what it could open.
 */
int cpu_sync(struct cpu *cpu, const struct counters *set);

/* Stops counting, and leaves the CPU alone. */
void cpu_stop(struct cpu *cpu);

/* Passes on all that has been counted so far. Without `wake`, spares a CPU that has only slept. */
int cpu_collect(struct cpu *cpu, bool wake);

bool cpu_is_counting(const struct cpu *cpu);

/* It has gone down or come up, or an error left it without some event. */
bool cpu_needs_sync(const struct cpu *cpu);
