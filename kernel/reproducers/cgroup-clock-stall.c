/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Reproduces a cgroup event whose times stand still while its cgroup runs. */

#include "kernel/lab/shadow.h"
#include "kernel/lab/types.h"
#include "kernel/reproducers/reproducers.h"

/* Enough to outlast a kernel thread that follows every tick, as RCU's does for a while. */
#define ROUNDS 300

/* A cgroup switch starts the clock again and hides the fault, but only for that round. */
static bool stalls(const char *when, int fd, void (*provoke)(int), int pinned)
{
	unsigned still = 0;

	(void)shadow_read(fd);
	for (int i = 0; i < ROUNDS; i++) {
		uint64_t before;

		provoke(pinned);
		before = shadow_read_again(fd).enabled;
		spin(100 * NSEC_PER_USEC);
		still += shadow_read_again(fd).enabled == before;
	}

	observe("%s: stood still in %u of %d", when, still, ROUNDS);
	return still > 0;
}

/* Each of these makes the kernel take the CPU's flexible groups off, and leave the pinned on. */

static void enable_pinned(int pinned)
{
	event_disable(pinned);
	event_enable(pinned);
}

static void switch_in(int pinned)
{
	usleep(100);
}

static void await_rotation(int pinned)
{
	spin(200 * NSEC_PER_USEC);
}

void reproduce_cgroup_clock_stall(void)
{
	int cgroup = cgroup_new(lab_cgroup(), "p"), active, inactive, pinned;
	bool affected = false;

	active = event_open(on_cgroup(cgroup), 0);
	cgroup_enter(cgroup);
	observe("through %s", shadow_reader_name());

	pinned = event_open(on_task(0), EVENT_PINNED);
	affected |= stalls("after enabling a pinned task event", active, enable_pinned, pinned);
	affected |= stalls("after switching one in", active, switch_in, pinned);
	close(pinned);

	if (!lab_has_pmu()) {
		if (!affected && !kernel_has_one_context_per_cpu())
			skip("no PMU, and on this kernel it may take multiplexing to show");
		conclude(affected);
	}
	inactive = event_open_crowd(on_cgroup(cgroup), 0);
	affected |= stalls("multiplexed", inactive, await_rotation, -1);
	affected |= stalls("beside multiplexed events", active, await_rotation, -1);
	conclude(affected);
}
