/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Reproduces an enabled event that does not start until the next cgroup switch. */

#include "kernel/lab/event.h"
#include "kernel/lab/neighbours.h"
#include "kernel/reproducers/reproducers.h"

#define ROUNDS 10

/*
 * An event for a cgroup that is not running, as a CPU's first, leaves the CPU's context inactive.
 * Enabling another event then does nothing. Any cgroup switch cures that, hence the rounds.
 */
void reproduce_inactive_cpu_context(void)
{
	enum neighbours neighbours = neighbours_look();
	int empty = cgroup_new(lab_cgroup(), "empty");
	unsigned dead = 0;

	for (int i = 0; i < ROUNDS; i++) {
		int first = event_open(on_cgroup(empty), 0);
		int fd = event_open(on_cpu(), EVENT_DISABLED);

		event_enable(fd);
		spin(200 * NSEC_PER_USEC);
		dead += event_read(fd).enabled == 0;
		close(fd);
		close(first);
	}

	observe("it failed to start in %u of %d tries", dead, ROUNDS);
	conclude_beside(dead > 0, neighbours, NEIGHBOURS_CPU_WIDE);
}
