/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

#include "kernel/lab/lab.h"

/* What an event watches, as perf_event_open() takes it. */
struct target {
	int pid, cpu;
	bool is_cgroup;
};

static inline struct target on_cpu(void)
{
	return (struct target){ .pid = -1, .cpu = lab_cpu() };
}

static inline struct target on_cgroup(int cgroup)
{
	return (struct target){ .pid = cgroup, .cpu = lab_cpu(), .is_cgroup = true };
}

/* 0 is the caller. */
static inline struct target on_task(pid_t pid)
{
	return (struct target){ .pid = pid, .cpu = -1 };
}

static inline struct target on_task_and_cpu(pid_t pid, int cpu)
{
	return (struct target){ .pid = pid, .cpu = cpu };
}

/* By default an event is enabled, flexible, and counts cpu-clock: the time that it is on. */
enum {
	EVENT_CYCLES = 1 << 0,
	EVENT_INSTRUCTIONS = 1 << 1,
	EVENT_PINNED = 1 << 2,
	EVENT_DISABLED = 1 << 3,
	EVENT_INHERIT = 1 << 4,
	EVENT_ENABLE_ON_EXEC = 1 << 5,
};

/* More events than any PMU has counters. */
#define CROWD 40

struct reading {
	uint64_t count, enabled, running;
};

/* These two return a negative errno. A pinned event that did not fit reads as -EBUSY. */
int event_try(struct target target, unsigned flags, int leader);
int event_try_read(int fd, struct reading *ret);

int event_open(struct target target, unsigned flags);
int event_open_sibling(struct target target, unsigned flags, int leader);
/* Opens CROWD cycles events, and returns the one whose turn comes last. */
int event_open_crowd(struct target target, unsigned flags);

void event_enable(int fd);
void event_disable(int fd);
struct reading event_read(int fd);
