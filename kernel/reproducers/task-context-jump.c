/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Reproduces a cgroup event that reads the uptime when the running task has events of its own. */

#include "kernel/lab/event.h"
#include "kernel/lab/neighbours.h"
#include "kernel/lab/types.h"
#include "kernel/reproducers/reproducers.h"

static bool jumps(const char *name)
{
	uint64_t start, enabled, elapsed;
	int cgroup = cgroup_new(lab_cgroup(), name), fd;

	cgroup_enter(cgroup);
	start = wall_ns();
	fd = event_open(on_cgroup(cgroup), 0);
	cgroup_enter(lab_cgroup());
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
	enum neighbours neighbours = neighbours_look();

	if (neighbours != NEIGHBOURS_NONE && jumps("without task events"))
		skip("beside other events it cannot be told apart from cgroup-clock-jump");

	event_open(on_task(0), 0);
	if (jumps("with a task event"))
		conclude(true);

	/* Here a CPU-wide event would lead to cgroup-clock-jump's code instead. */
	if (kernel_has_one_context_per_cpu())
		conclude_beside(false, neighbours, NEIGHBOURS_CPU_WIDE);

	/* Linux 5.10 takes note of the cgroup only if the CPU's context is active. */
	event_open(on_cpu(), 0);
	conclude_beside(jumps("and a CPU-wide one"), neighbours, NEIGHBOURS_CGROUP);
}
