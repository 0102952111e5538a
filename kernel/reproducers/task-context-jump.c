/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

#include "kernel/lab/event.h"
#include "kernel/reproducers/faults.h"

/*
 * Installing the cgroup event schedules the task's own events out, which advances the cgroup's
 * clock before it has been started. Unlike cgroup-clock-jump, this needs no CPU-wide event.
 */
void reproduce_task_context_jump(void)
{
	int cgroup = cgroup_new(lab_cgroup(), "p");
	uint64_t start, enabled, elapsed;

	cgroup_enter(cgroup);
	event_open(on_task(0), 0);

	start = wall_ns();
	enabled = event_read(event_open(on_cgroup(cgroup), 0)).enabled;
	elapsed = wall_ns() - start;

	saw("%.1f ms enabled in %.1f ms", ms(enabled), ms(elapsed));
	conclude(enabled > wall_limit(elapsed));
}
