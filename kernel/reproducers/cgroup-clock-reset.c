/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Reproduces cgroup time that is repeated or lost when another context restarts its clock. */

#include "kernel/lab/event.h"
#include "kernel/lab/neighbours.h"
#include "kernel/lab/types.h"
#include "kernel/reproducers/reproducers.h"

#define ROUNDS 24
#define TRIES 200
#define STRETCH (2 * NSEC_PER_MSEC)

static struct partner partner;
static int cgroup, all_switches, own_switches;

/*
 * cpu-clock counts the time that it is on, without the cgroup's clock. The fault adds or drops
 * the whole stretch in every round but those in which another cgroup ran, which do not count. A
 * stall of a virtual CPU upsets only the odd one.
 */
static bool drifts(const char *when, int fd, void (*provoke)(void))
{
	uint64_t enabled = 0, counted = 0;
	unsigned rounds = 0, wrong = 0;

	for (int i = 0; i < TRIES && rounds < ROUNDS; i++) {
		uint64_t all = event_read(all_switches).count, own = event_read(own_switches).count;
		struct perf_value before = event_read(fd), after;

		spin(STRETCH);
		provoke();
		after = event_read(fd);

		own = event_read(own_switches).count - own;
		if (event_read(all_switches).count - all != own)
			continue;

		after.enabled -= before.enabled;
		after.count -= before.count;
		wrong += MAX(after.enabled, after.count) - MIN(after.enabled, after.count) >
			 STRETCH / 2;
		enabled += after.enabled;
		counted += after.count;
		rounds++;
	}

	if (rounds < ROUNDS / 2)
		skip("CPU %d is too busy: a switch to another cgroup hides it", lab_cpu());
	observe("%s: %.1f ms enabled for %.1f ms counted, apart in %u of %u rounds", when,
		ms(enabled), ms(counted), wrong, rounds);
	return wrong > rounds / 4;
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
	enum neighbours neighbours = neighbours_look();
	bool affected = false;
	int fd, own;

	cgroup = cgroup_new(lab_cgroup(), "p");
	fd = event_open(on_cgroup(cgroup), 0);
	own_switches = event_open(on_cgroup(cgroup), EVENT_SWITCHES);
	all_switches = event_open(on_cpu(), EVENT_SWITCHES);
	cgroup_enter(cgroup);
	partner = partner_new();

	own = event_open(on_task(0), 0);
	affected |= drifts("with a task event", fd, switch_within_cgroup);
	close(own);

	if (affected || kernel_has_one_context_per_cpu())
		conclude(affected);
	if (!lab_has_pmu())
		skip("no PMU, and on this kernel it may take a second PMU's events to show");
	conclude_beside(drifts("with a second PMU", fd, open_hardware_event), neighbours,
			NEIGHBOURS_CGROUP);
}
