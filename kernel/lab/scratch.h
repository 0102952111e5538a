/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/*
 * A temporary cgroup in the hierarchy that has the perf_event controller. It lies below the
 * caller's own, so that it stays under the caller's limits and its service manager.
 */
struct scratch {
	char *path;
	int fd;      /* or -1 */
	char *error; /* why there is none */
};

void scratch_create(struct scratch *ret);

/* Also removes the cgroups below it. They must have no processes left. */
void scratch_remove(struct scratch *scratch);
