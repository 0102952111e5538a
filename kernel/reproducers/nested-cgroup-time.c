/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Checks that time advances for events on the ancestors of a cgroup that runs. */

#include "kernel/lab/event.h"
#include "kernel/reproducers/reproducers.h"

void reproduce_nested_cgroup_time(void)
{
	static const char *const paths[] = { "/p", "/p/c", "/p/c/g" };
	int fds[ARRAY_SIZE(paths)], cgroup = lab_cgroup();
	uint64_t leaf = 0;
	bool affected = false;

	/* Opening the events from outside keeps cgroup-clock-jump out of this. */
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		cgroup = cgroup_new(cgroup, strrchr(paths[i], '/') + 1);
		fds[i] = event_open(on_cgroup(cgroup), 0);
	}
	cgroup_enter(cgroup);
	spin(20 * NSEC_PER_MSEC);
	cgroup_enter(lab_cgroup());

	for (size_t i = ARRAY_SIZE(paths); i-- > 0;) {
		struct perf_value reading = event_read(fds[i]);

		leaf = leaf ?: reading.enabled;
		observe("%s: %.1f ms enabled, %.1f running", paths[i], ms(reading.enabled),
			ms(reading.running));
		affected |= reading.running == 0 || reading.enabled < leaf / 2;
	}
	conclude(affected);
}
