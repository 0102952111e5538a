/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/* What cgperf-fuzz knows of its events and cgroups. */

#include "kernel/lab/shadow.h"

/* What the random test has asked of the kernel, from which follows what the kernel may report. */

#define N_CGROUPS 6
#define N_WORKERS 4
#define N_EVENTS 48
#define N_CPUS_MAX 4

/* The test's own process follows the workers in model.tasks. */
#define SELF N_WORKERS

struct cgroup {
	const char *path;
	struct cgroup *parent;
	int fd;
	/* A task can still run for a moment after it has been reaped. */
	uint64_t haunted_until;
};

struct task {
	pid_t pid; /* 0 if the slot is free */
	struct cgroup *cgroup;
};

struct event {
	int fd; /* -1 if the slot is free */
	struct perf_target target;
	unsigned flags;
	struct cgroup *cgroup;
	struct task *task;
	struct event *leader; /* itself if it has none */
	bool enabled;
	/* Its leader was closed, which the kernel acts on only once the BPF map has let go. */
	bool orphan;

	/* The wall time for which its clock may have run: the spans that are over, and the last. */
	uint64_t allowance, allowed_since;

	struct perf_value last_read, last_shadow;
	/* The last enabled time that was up to date, and the allowance just before it was read. */
	uint64_t base_enabled, base_allowance;
};

struct model {
	struct cgroup cgroups[N_CGROUPS];
	struct task tasks[N_WORKERS + 1];
	struct event events[N_EVENTS];
	int cpus[N_CPUS_MAX];
	unsigned n_cpus;

	struct {
		uint64_t reads, compared, multiplexed;
	} seen;
};

/* Call after each change, with the time at which the change was begun. */
void model_settle(struct model *model, uint64_t begun);

/* Reads the event. If the kernel reports the impossible, says so with observe() and returns false.
 */
bool model_check(struct model *model, struct event *event);
