/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/* Perf events for an experiment. A call that fails ends it as skipped, with the reason. */

#include "kernel/lab/lab.h"
#include "kernel/lab/perf.h"

static inline struct perf_target on_cpu(void)
{
	return (struct perf_target){ .pid = -1, .cpu = lab_cpu() };
}

static inline struct perf_target on_cgroup(int cgroup)
{
	return (struct perf_target){ .pid = cgroup, .cpu = lab_cpu(), .is_cgroup = true };
}

/* More events than any PMU has counters. */
#define CROWD 40

int event_open(struct perf_target target, unsigned flags);
int event_open_sibling(struct perf_target target, unsigned flags, int leader);
/* Opens CROWD cycles events, and returns the one whose turn comes last. */
int event_open_crowd(struct perf_target target, unsigned flags);

void event_enable(int fd);
void event_enable_for_one_sample(int fd);
void event_disable(int fd);
struct perf_value event_read(int fd);
