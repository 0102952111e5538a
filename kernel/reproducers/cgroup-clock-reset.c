/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Reproduces cgroup time that is repeated or lost when another context restarts its clock. */

#include "kernel/lab/event.h"
#include "kernel/reproducers/reproducers.h"

#define ROUNDS 24
#define STRETCH (2 * NSEC_PER_MSEC)

static struct partner partner;
static int cgroup;

/*
 * cpu-clock counts the time that it is on, without the cgroup's clock. The fault adds or drops
 * the whole stretch in every round but those in which another cgroup ran, as a kernel thread may at
 * every tick. A stall of a virtual CPU upsets only the odd one.
 */
static bool drifts(const char *when, int fd, void (*provoke)(void))
{
	uint64_t enabled = 0, counted = 0;
	unsigned wrong = 0;

	for (int i = 0; i < ROUNDS; i++) {
		struct perf_value before = event_read(fd), after;

		spin(STRETCH);
		provoke();
		after = event_read(fd);

		after.enabled -= before.enabled;
		after.count -= before.count;
		wrong += MAX(after.enabled, after.count) - MIN(after.enabled, after.count) >
			 STRETCH / 2;
		enabled += after.enabled;
		counted += after.count;
	}

	observe("%s: %.1f ms enabled for %.1f ms counted, apart in %u of %d rounds", when,
		ms(enabled), ms(counted), wrong, ROUNDS);
	return wrong > ROUNDS / 4;
}

static void switch_within_cgroup(void)
{
	partner_call(&partner);
}

static void open_hardware_event(void)
{
	close(event_open(on_cgroup(cgroup), EVENT_CYCLES));
}

void reproduce_cgroup_clock_reset(void)
{
	bool affected = false;
	int fd, own;

	cgroup = cgroup_new(lab_cgroup(), "p");
	fd = event_open(on_cgroup(cgroup), 0);
	cgroup_enter(cgroup);
	partner = partner_new();

	own = event_open(on_task(0), 0);
	affected |= drifts("with a task event", fd, switch_within_cgroup);
	close(own);

	if (lab_has_pmu())
		affected |= drifts("with a second PMU", fd, open_hardware_event);
	else
		observe("no PMU, which is what sets it off on Linux 5.10");
	conclude(affected);
}
