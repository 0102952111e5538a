/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/* perf_event_open() and read(), for callers that handle errors themselves. */

#include "common/util.h"

/* What an event watches, as perf_event_open() takes it. */
struct perf_target {
	int pid, cpu;
	bool is_cgroup;
};

/* 0 is the caller. */
static inline struct perf_target on_task(pid_t pid)
{
	return (struct perf_target){ .pid = pid, .cpu = -1 };
}

static inline struct perf_target on_task_and_cpu(pid_t pid, int cpu)
{
	return (struct perf_target){ .pid = pid, .cpu = cpu };
}

/* By default an event is enabled, flexible, and counts cpu-clock: the time that it is on. */
enum {
	EVENT_CYCLES = 1 << 0,
	EVENT_INSTRUCTIONS = 1 << 1,
	EVENT_PINNED = 1 << 2,
	EVENT_DISABLED = 1 << 3,
	EVENT_INHERIT = 1 << 4,
	EVENT_ENABLE_ON_EXEC = 1 << 5,
	EVENT_SWITCHES = 1 << 6,
	EVENT_PAGE_FAULTS = 1 << 7,
	EVENT_EXCLUSIVE = 1 << 8,
	EVENT_SAMPLING = 1 << 9, /* takes a sample at every count */
};

struct perf_value {
	uint64_t count, enabled, running;
};

/* These two return a negative errno. A pinned event that did not fit reads as -EBUSY. */
int event_try(struct perf_target target, unsigned flags, int leader);
int event_try_read(int fd, struct perf_value *ret);
