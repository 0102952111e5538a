/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/*
 * The kernel fields that the programs read. libbpf finds their real offsets at load time, so a
 * build needs no vmlinux.h and can be a cross build.
 *
 * Every kernel must have each of these types. libbpf looks for a missing one in all modules, which
 * is slow, and takes CAP_SYS_ADMIN.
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

struct list_head {
	struct list_head *next, *prev;
};

struct sched_info {
	unsigned long long run_delay, last_queued;
};

struct rq {
	int cpu;
	struct task_struct *idle;
	__u64 clock, clock_task, clock_pelt, prev_steal_time;
	unsigned long lost_idle_time;
	struct list_head cfs_tasks;
	struct sched_info rq_sched_info;
};

struct cfs_rq {
	struct rq *rq;
	int throttle_count;
	__u64 throttled_clock_pelt, throttled_clock_pelt_time;
	__u64 throttled_clock_task, throttled_clock_task_time; /* Their names before Linux 5.19 */
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
	struct list_head group_node;
};

struct thread_info {
	__u32 cpu;
};

struct task_struct {
	struct thread_info thread_info;
	int pid, prio, on_rq;
	struct sched_entity se;
	struct sched_info sched_info;
	unsigned sched_migrated : 1;
	struct css_set *cgroups;
	struct signal_struct *signal;
};

enum perf_event_state {
	PERF_EVENT_STATE_ACTIVE = 1,
};

struct perf_event {
	enum perf_event_state state;
	__u64 shadow_ctx_time;
	void *pmu_ctx; /* For a CPU-wide event, the first member of a perf_cpu_pmu_context. */
};

struct bpf_event_entry {
	struct perf_event *event;
};

struct bpf_array {
	void *ptrs[0];
};

#pragma clang attribute pop

#define TASK_ON_RQ_MIGRATING 2
#define MAX_RT_PRIO 100

enum cpuhp_state {
	CPUHP_AP_PERF_ONLINE,
};
