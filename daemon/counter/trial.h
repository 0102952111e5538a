/* SPDX-License-Identifier: MIT */
#pragma once

/* Asks the kernel whether it takes an event, and in what form. This takes no counter. */

#include "daemon/counter/perf.h"

/* What came of trying one of an event's bindings. A zeroed struct has not been tried. */
struct trial {
	bool tried;
	int error;
	bool without_guests;          /* The PMU demanded exclude_guest. */
	struct perf_event_attr attr;  /* What to open. */
	struct perf_event_attr slots; /* Its leader, if the binding needs_slots. */
};

/* Fails only if the daemon is short of something, which says nothing about the event. */
int trial_run(struct trial *t, const struct event_binding *binding, unsigned cpu);

/*
 * Tries each binding on one of `cpus`, and leaves untried those of a core type that has none.
 * Returns 0 if any opens or none could be tried, and otherwise why not.
 */
int trials_run(struct trial *trials, const struct event_spec *spec, const struct cpuset *cpus);

/* The same, for the verdict alone. */
int perf_try_event(const struct event_spec *spec, const struct cpuset *cpus);

/* One of `cpus` on which a PMU's events can open, or MAX_CPUS. pmu may be NULL. */
unsigned trial_cpu(const struct pmu *pmu, const struct cpuset *cpus);
