/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/*
 * The kernel fields that the programs read. libbpf finds their real offsets at load time, so a
 * build needs no vmlinux.h and can be a cross build.
 */

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct signal_struct {
	int nr_threads;
};

struct task_struct {
	int pid;
	unsigned sched_migrated : 1;
	struct css_set *cgroups;
	struct signal_struct *signal;
};

#pragma clang attribute pop

enum cpuhp_state {
	CPUHP_AP_PERF_ONLINE,
};
