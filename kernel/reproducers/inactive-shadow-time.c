/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Checks the times that BPF reads for an event that has never been on the PMU. */

#include <linux/perf_event.h>
#include <sys/mman.h>

#include "kernel/lab/shadow.h"
#include "kernel/reproducers/reproducers.h"

/* Mapping an event fills its first page with the same shadow times that BPF would get. */
static struct perf_value mapped_read(int fd)
{
	const struct perf_event_mmap_page *page =
		mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		skip("BPF may not read times, and an event cannot be mapped: %m");
	return (struct perf_value){ .enabled = page->time_enabled, .running = page->time_running };
}

static struct perf_value lockless_read(int fd)
{
	return shadow_available() ? shadow_read(fd) : mapped_read(fd);
}

static bool disagrees(const char *why_inactive, int fd)
{
	struct perf_value before, shadow, after;

	before = event_read(fd);
	spin(NSEC_PER_MSEC);
	shadow = lockless_read(fd);
	spin(NSEC_PER_MSEC);
	after = event_read(fd);

	observe("%s: %.1f ms enabled, between reads of %.1f and %.1f", why_inactive,
		ms(shadow.enabled), ms(before.enabled), ms(after.enabled));
	if (shadow.running < before.running || shadow.running > after.running) {
		observe("%.1f ms running, between %.1f and %.1f", ms(shadow.running),
			ms(before.running), ms(after.running));
		return true;
	}
	if (before.enabled == after.enabled)
		return shadow.enabled != before.enabled;
	return shadow.enabled <= before.enabled || shadow.enabled >= after.enabled;
}

/*
 * What bperf ran into. Once one group has not fitted, the kernel tries no other. So the last one is
 * read while it has never been on, and again when it has.
 */
static bool wrong_on_full_pmu(void)
{
	int crowd[CROWD], leader;
	uint64_t first, second;
	bool affected;

	for (int i = 0; i < CROWD; i++)
		crowd[i] = event_open(on_cpu(), EVENT_CYCLES);
	leader = event_open(on_cpu(), EVENT_CYCLES);
	event_open_sibling(on_cpu(), 0, leader);

	affected = disagrees("PMU full", leader);
	first = lockless_read(leader).enabled;

	for (int i = 0; i < CROWD; i++)
		close(crowd[i]);
	for (int i = 0; i < 100 && event_read(leader).running == 0; i++)
		spin(NSEC_PER_MSEC);
	second = lockless_read(leader).enabled;

	observe("the difference to the next reading: %+.1f ms", ms(second) - ms(first));
	return affected || second < first;
}

void reproduce_inactive_shadow_time(void)
{
	int empty = cgroup_new(lab_cgroup(), "empty"), other = lab_other_cpu();
	bool affected = false;

	observe("through %s", shadow_available() ? "BPF" : "mmap()");
	if (lab_has_pmu())
		affected |= wrong_on_full_pmu();
	if (other >= 0)
		affected |= disagrees("other CPU", event_open(on_task_and_cpu(0, other), 0));
	affected |= disagrees("empty cgroup", event_open(on_cgroup(empty), 0));
	conclude(affected);
}
