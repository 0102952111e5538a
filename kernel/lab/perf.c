/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Opens and reads the few kinds of perf event that experiments use. */

#include "kernel/lab/perf.h"

#include <linux/perf_event.h>
#include <sys/syscall.h>

int event_try(struct perf_target target, unsigned flags, int leader)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = !!(flags & EVENT_SAMPLING),
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.pinned = !!(flags & EVENT_PINNED),
		.exclusive = !!(flags & EVENT_EXCLUSIVE),
		.disabled = !!(flags & EVENT_DISABLED),
		.inherit = !!(flags & EVENT_INHERIT),
		.enable_on_exec = !!(flags & EVENT_ENABLE_ON_EXEC),
	};
	long fd;

	if (flags & EVENT_SWITCHES)
		attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
	if (flags & EVENT_PAGE_FAULTS)
		attr.config = PERF_COUNT_SW_PAGE_FAULTS;
	if (flags & (EVENT_CYCLES | EVENT_INSTRUCTIONS)) {
		attr.type = PERF_TYPE_HARDWARE;
		attr.config = flags & EVENT_CYCLES ? PERF_COUNT_HW_CPU_CYCLES
						   : PERF_COUNT_HW_INSTRUCTIONS;
	}
	fd = syscall(SYS_perf_event_open, &attr, target.pid, target.cpu, leader,
		     PERF_FLAG_FD_CLOEXEC | (target.is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
	return fd < 0 ? -errno : (int)fd;
}

int event_try_read(int fd, struct perf_value *ret)
{
	ssize_t n = read(fd, ret, sizeof(*ret));

	if (n < 0)
		return -errno;
	return n == sizeof(*ret) ? 0 : -EBUSY;
}
