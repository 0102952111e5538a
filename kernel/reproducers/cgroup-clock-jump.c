/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Reproduces a cgroup event that reads the uptime as its enabled time, beside a CPU-wide event. */

#include "kernel/lab/event.h"
#include "kernel/lab/neighbours.h"
#include "kernel/reproducers/reproducers.h"

/* Runs in a new /p/c, and watches it or /p. New cgroups have timestamps of zero. */
static bool jumps(const char *name, bool watch_parent, unsigned flags)
{
	int parent = cgroup_new(lab_cgroup(), name), child = cgroup_new(parent, "c"), fd;
	uint64_t start, enabled, elapsed;
	bool started;

	cgroup_enter(child);
	start = wall_ns();
	fd = event_open(on_cgroup(watch_parent ? parent : child), flags);
	event_enable(fd);

	/* A clock that was not started need not jump. It may just stand still. */
	spin(100 * NSEC_PER_USEC);
	started = watch_parent || event_read(fd).enabled > 0;
	spin(5 * NSEC_PER_MSEC);

	/* The jump comes with the next update of all the clocks, as at a cgroup switch. */
	cgroup_enter(lab_cgroup());
	enabled = event_read(fd).enabled;
	elapsed = wall_ns() - start;
	close(fd);

	observe("%s: %.1f ms enabled in %.1f ms%s", name, ms(enabled), ms(elapsed),
		started ? "" : ", and none at first");
	return !started || enabled > wall_limit(elapsed);
}

void reproduce_cgroup_clock_jump(void)
{
	enum neighbours neighbours = neighbours_look();
	bool affected = false;

	/* With this the CPU's context is active, and its clock runs. */
	event_open(on_cpu(), 0);

	affected |= jumps("parent", true, EVENT_DISABLED);
	affected |= jumps("leaf", false, 0);
	conclude_beside(affected, neighbours, NEIGHBOURS_CGROUP);
}
