/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Checks that multiplexing gives a cgroup's running time to the events that had the counters. */

#include <sys/resource.h>

#include "kernel/lab/event.h"
#include "kernel/reproducers/reproducers.h"

#define ROUNDS_WANTED 12
#define ROUNDS_MAX 100
#define STRETCH (5 * NSEC_PER_MSEC)

/* Returns a cpu-clock, whose count is the time that its group really was on the PMU. */
static int open_group(int cgroup)
{
	int leader = event_open(on_cgroup(cgroup), EVENT_CYCLES | EVENT_EXCLUSIVE);

	return event_open_sibling(on_cgroup(cgroup), 0, leader);
}

static long preemptions(void)
{
	struct rusage usage;

	if (getrusage(RUSAGE_SELF, &usage) < 0)
		skip("cannot get the resource usage: %m");
	return usage.ru_nivcsw;
}

/*
 * Two exclusive groups change places at every multiplexing tick. If that tick does not update the
 * cgroup's clock, the group that goes off gets no time, and the next one gets it instead.
 */
void reproduce_cgroup_rotation_time(void)
{
	int cgroup = cgroup_new(lab_cgroup(), "p"), fds[2];
	unsigned rounds = 0, wrong = 0;

	if (!lab_has_pmu())
		skip("no PMU, so nothing is multiplexed");

	fds[0] = open_group(cgroup);
	fds[1] = open_group(cgroup);
	cgroup_enter(cgroup);

	for (int i = 0; i < ROUNDS_MAX && rounds < ROUNDS_WANTED; i++) {
		struct perf_value before[2];
		bool rotated = false, robbed = false;
		long preempted;

		/* Each sleep is a cgroup switch, which keeps cgroup-clock-stall out of this. */
		usleep(100);
		before[0] = event_read(fds[0]);
		before[1] = event_read(fds[1]);
		preempted = preemptions();
		spin(STRETCH);
		if (preemptions() != preempted)
			continue;
		usleep(100);

		for (size_t j = 0; j < ARRAY_SIZE(fds); j++) {
			struct perf_value after = event_read(fds[j]);
			uint64_t counted = after.count - before[j].count;

			if (counted < STRETCH / 10)
				continue;
			rotated |= counted < STRETCH - STRETCH / 10;
			robbed |= after.running - before[j].running < counted / 2;
		}
		rounds += rotated;
		wrong += rotated && robbed;
	}

	if (rounds < ROUNDS_WANTED / 2)
		skip("CPU %d or its PMU is too busy to watch a multiplexing tick", lab_cpu());
	observe("a group got under half of its running time in %u of %u rounds", wrong, rounds);
	conclude(wrong > rounds / 4);
}
