/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Wraps the calls of perf.h, so that a failure ends the experiment as skipped. */

#include "kernel/lab/event.h"

#include <linux/perf_event.h>
#include <sys/ioctl.h>

int event_open_sibling(struct perf_target target, unsigned flags, int leader)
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

int event_open(struct perf_target target, unsigned flags)
{
	return event_open_sibling(target, flags, -1);
}

int event_open_crowd(struct perf_target target, unsigned flags)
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

void event_enable_for_one_sample(int fd)
{
	if (ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) < 0)
		skip("cannot enable a sampling perf event: %m");
}

void event_disable(int fd)
{
	if (ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) < 0)
		skip("cannot disable a perf event: %m");
}

struct perf_value event_read(int fd)
{
	struct perf_value reading;
	int r = event_try_read(fd, &reading);

	if (r < 0)
		skip("cannot read a perf event: %s", strerror(-r));
	return reading;
}
