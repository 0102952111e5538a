/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/*
 * Checks that an inherited event keeps its enabled time if it is off the PMU when its task exits.
 */

#include "kernel/lab/event.h"
#include "kernel/reproducers/reproducers.h"

#define ROUNDS 3
#define LIFETIME (10 * NSEC_PER_MSEC)

/* How much enabled time the waiting event lacks once a child has come and gone. */
static uint64_t shortfall(int running, int waiting, bool report)
{
	struct perf_value waited = event_read(waiting), ran = event_read(running), now;
	pid_t pid = lab_fork();

	if (pid == 0) {
		spin(LIFETIME);
		_exit(EXIT_SUCCESS);
	}
	lab_wait(pid);

	/* In this order the reads can only favour the waiting event. */
	now = event_read(running);
	ran = (struct perf_value){ 0, now.enabled - ran.enabled, now.running - ran.running };
	now = event_read(waiting);
	waited = (struct perf_value){ 0, now.enabled - waited.enabled,
				      now.running - waited.running };

	if (waited.enabled == 0)
		skip("this kernel counts no enabled time for an event of another CPU");
	if (report)
		observe("%.1f ms enabled (%.0f%% running) and %.1f ms (%.0f%%)", ms(ran.enabled),
			100 * ms(ran.running) / ms(ran.enabled), ms(waited.enabled),
			100 * ms(waited.running) / ms(waited.enabled));
	return ran.enabled - MIN(waited.enabled, ran.enabled);
}

void reproduce_exit_enabled_time(void)
{
	int other = lab_other_cpu(), running, waiting;
	unsigned lost = 0;

	if (other < 0 && !lab_has_pmu())
		skip("one CPU and no PMU, so no event can be kept waiting");

	/* Parent and child swap contexts that are alike, so give the parent an event more. */
	event_open(on_task(0), 0);
	running = event_open(on_task_and_cpu(0, lab_cpu()), EVENT_INHERIT);
	waiting = other >= 0 ? event_open(on_task_and_cpu(0, other), EVENT_INHERIT)
			     : event_open_crowd(on_task(0), EVENT_INHERIT);

	for (int i = 0; i < ROUNDS; i++)
		lost += shortfall(running, waiting, i == 0) > LIFETIME / 2;

	observe("time was lost at %u of %d exits", lost, ROUNDS);
	conclude(lost > ROUNDS / 2);
}
