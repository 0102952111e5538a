/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

#include "kernel/lab/event.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

int event_try(struct target target, unsigned flags, int leader)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.pinned = !!(flags & EVENT_PINNED),
		.disabled = !!(flags & EVENT_DISABLED),
		.inherit = !!(flags & EVENT_INHERIT),
		.enable_on_exec = !!(flags & EVENT_ENABLE_ON_EXEC),
	};
	long fd;

	if (flags & (EVENT_CYCLES | EVENT_INSTRUCTIONS)) {
		attr.type = PERF_TYPE_HARDWARE;
		attr.config = flags & EVENT_CYCLES ? PERF_COUNT_HW_CPU_CYCLES
						   : PERF_COUNT_HW_INSTRUCTIONS;
	}
	fd = syscall(SYS_perf_event_open, &attr, target.pid, target.cpu, leader,
		     PERF_FLAG_FD_CLOEXEC | (target.is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
	return fd < 0 ? -errno : (int)fd;
}

int event_open_sibling(struct target target, unsigned flags, int leader)
{
	int fd = event_try(target, flags, leader);

	if (fd == -EACCES || fd == -EPERM)
		skip("not allowed to open perf events (run as root)");
	if (fd == -ENOENT && target.is_cgroup)
		skip("cgroups lack the perf_event controller");
	if (fd < 0)
		skip("cannot open a perf event%s: %s", target.is_cgroup ? " for a cgroup" : "",
		     strerror(-fd));
	return fd;
}

int event_open(struct target target, unsigned flags)
{
	return event_open_sibling(target, flags, -1);
}

int event_open_crowd(struct target target, unsigned flags)
{
	int fd = -1;

	for (int i = 0; i < CROWD; i++)
		fd = event_open(target, flags | EVENT_CYCLES);
	return fd;
}

void event_enable(int fd)
{
	if (ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
		skip("cannot enable a perf event: %m");
}

void event_disable(int fd)
{
	if (ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) < 0)
		skip("cannot disable a perf event: %m");
}

int event_try_read(int fd, struct reading *ret)
{
	ssize_t n = read(fd, ret, sizeof(*ret));

	if (n < 0)
		return -errno;
	return n == sizeof(*ret) ? 0 : -EBUSY;
}

struct reading event_read(int fd)
{
	struct reading reading;
	int r = event_try_read(fd, &reading);

	if (r < 0)
		skip("cannot read a perf event: %s", strerror(-r));
	return reading;
}
