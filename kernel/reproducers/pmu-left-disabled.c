/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Reproduces a PMU that stays off after it lost its last cgroup event in a cgroup switch. */

#include <inttypes.h>

#include "kernel/lab/event.h"
#include "kernel/lab/neighbours.h"
#include "kernel/lab/types.h"
#include "kernel/reproducers/reproducers.h"

#define SLEEPS 5

/* Fills the PMU with pinned events, then switches in a cgroup that has one more. */
static bool stops_hardware(int cgroup)
{
	int witness = event_open(on_cpu(), EVENT_CYCLES | EVENT_PINNED), surplus;
	struct perf_value reading;
	uint64_t before, cycles;

	spin(NSEC_PER_MSEC);
	if (event_read(witness).count == 0)
		skip("the PMU does not count to begin with");

	event_open_crowd(on_cpu(), EVENT_PINNED);
	surplus = event_open(on_cgroup(cgroup), EVENT_CYCLES | EVENT_PINNED);
	cgroup_enter(cgroup);
	if (event_try_read(surplus, &reading) != -EBUSY)
		skip("the PMU has room for more than %d events", CROWD);

	before = event_read(witness).count;
	spin(5 * NSEC_PER_MSEC);
	cycles = event_read(witness).count - before;

	observe("%" PRIu64 " cycles in the next 5 ms", cycles);
	return cycles == 0;
}

static uint64_t switches_in_sleeps(int fd)
{
	uint64_t before = event_read(fd).count;

	for (int i = 0; i < SLEEPS; i++)
		usleep(1000);
	return event_read(fd).count - before;
}

/* The cgroup's event takes its last sample, and so ends, in the switch away from the cgroup. */
static bool stops_software(int cgroup)
{
	int witness = event_open(on_cpu(), EVENT_SWITCHES), last;
	uint64_t old, new;

	if (switches_in_sleeps(witness) == 0)
		skip("software events do not count to begin with");

	/* An event of another PMU keeps cpuctx->cgrp set. Some kernels warn when that goes too. */
	if (kernel_has_one_context_per_cpu())
		event_open(on_cgroup(cgroup), 0);
	last = event_open(on_cgroup(cgroup), EVENT_SWITCHES | EVENT_SAMPLING | EVENT_DISABLED);
	cgroup_enter(cgroup);
	event_enable_for_one_sample(last);
	usleep(1000);

	old = switches_in_sleeps(witness);
	new = switches_in_sleeps(event_open(on_cpu(), EVENT_SWITCHES));
	observe("in %d sleeps a CPU-wide event counted %" PRIu64
		" context switches, and a new one %" PRIu64,
		SLEEPS, old, new);
	return old < SLEEPS;
}

void reproduce_pmu_left_disabled(void)
{
	enum neighbours neighbours = neighbours_look();
	int cgroup = cgroup_new(lab_cgroup(), "p");

	/* A driver need not stop its counters when it is told to, so software gets a try too. */
	conclude_beside((lab_has_pmu() && stops_hardware(cgroup)) || stops_software(cgroup),
			neighbours, NEIGHBOURS_CGROUP);
}
