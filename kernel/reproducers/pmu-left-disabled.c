/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Reproduces a PMU that stays off after a pinned cgroup event did not fit. */

#include <inttypes.h>

#include "kernel/lab/event.h"
#include "kernel/reproducers/reproducers.h"

/* Fills the PMU with pinned events, then switches in a cgroup that has one more. */
void reproduce_pmu_left_disabled(void)
{
	int cgroup = cgroup_new(lab_cgroup(), "p"), witness, surplus;
	struct perf_value reading;
	uint64_t before, cycles;

	if (!lab_has_pmu())
		skip("no PMU");

	witness = event_open(on_cpu(), EVENT_CYCLES | EVENT_PINNED);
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
	conclude(cycles == 0);
}
