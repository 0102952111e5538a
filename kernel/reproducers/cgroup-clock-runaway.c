/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Reproduces an empty cgroup whose enabled time runs with the wall clock. */

#include "kernel/lab/neighbours.h"
#include "kernel/lab/shadow.h"
#include "kernel/reproducers/reproducers.h"

/* Disables the CPU's last cgroup event while the cgroup runs, which leaves its clock running. */
void reproduce_cgroup_clock_runaway(void)
{
	enum neighbours neighbours = neighbours_look();
	int parent = cgroup_new(lab_cgroup(), "p"), child = cgroup_new(parent, "c");
	int fd = event_open(on_cgroup(parent), 0);
	uint64_t before, gained;

	cgroup_enter(child);
	event_disable(fd);
	cgroup_enter(lab_cgroup());

	before = event_read(fd).enabled;
	event_enable(fd);
	spin(5 * NSEC_PER_MSEC);
	gained = shadow_read(fd).enabled - before;

	observe("it gained %.1f ms through %s", ms(gained), shadow_reader_name());
	conclude_beside(gained > 0, neighbours, NEIGHBOURS_CGROUP);
}
