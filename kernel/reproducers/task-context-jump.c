/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Reproduces a cgroup event that reads the uptime when the running task has events of its own. */

#include "kernel/lab/event.h"
#include "kernel/reproducers/reproducers.h"

static bool jumps(const char *name)
{
	uint64_t start, enabled, elapsed;
	int cgroup = cgroup_new(lab_cgroup(), name), fd;

	cgroup_enter(cgroup);
	start = wall_ns();
	fd = event_open(on_cgroup(cgroup), 0);
	enabled = event_read(fd).enabled;
	elapsed = wall_ns() - start;
	close(fd);

	observe("%s: %.1f ms enabled in %.1f ms", name, ms(enabled), ms(elapsed));
	return enabled > wall_limit(elapsed);
}

/*
 * Installing the cgroup event schedules the task's own events out, which advances the cgroup's
 * clock before it has been started.
 */
void reproduce_task_context_jump(void)
{
	event_open(on_task(0), 0);
	if (jumps("alone"))
		conclude(true);

	/* Linux 5.10 takes note of the cgroup only if the CPU's context is active. */
	event_open(on_cpu(), 0);
	conclude(jumps("beside a CPU-wide event"));
}
