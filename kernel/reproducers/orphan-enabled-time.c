/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Reproduces siblings that gain enabled time when their disabled leader is closed. */

#include "kernel/lab/event.h"
#include "kernel/reproducers/reproducers.h"

/* Closing a leader makes its siblings events of their own, enabled from that moment. */
void reproduce_orphan_enabled_time(void)
{
	int leader = event_open(on_task(0), EVENT_DISABLED);
	int sibling = event_open_sibling(on_task(0), 0, leader);
	uint64_t start, enabled, elapsed, before = event_read(sibling).enabled;

	spin(NSEC_PER_MSEC);
	if (event_read(sibling).enabled != before)
		skip("it cannot be told apart from group-enabled-time");

	/* Another read would bring the sibling up to date, and hide the fault. */
	spin(50 * NSEC_PER_MSEC);

	start = wall_ns();
	close(leader);
	enabled = event_read(sibling).enabled - before;
	elapsed = wall_ns() - start;

	observe("%.1f ms enabled, %.1f ms after the close", ms(enabled), ms(elapsed));
	conclude(enabled > wall_limit(elapsed));
}
