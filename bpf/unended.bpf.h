/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/*
 * What a flush does for cpu-wait. A starved task is never switched in, so the flush goes through
 * the CPU's ordinary tasks and books long waits in advance. It does so without the run queue's
 * lock: the reads cannot fault, and a task that has just gone elsewhere is left out.
 */

#include "bpf/wait.bpf.h"

/* Those that have not run for longest come first. */
#define MAX_TASKS_SEEN 64

static __always_inline bool is_waiting(const struct advance *a)
{
	struct task_struct *task = (struct task_struct *)a->task;

	return task && BPF_CORE_READ(task, sched_info.last_queued) == a->queued_ns;
}

/* The task's own entry, or else one that is no longer needed; or NULL. */
static __always_inline struct advance *find_advance(struct wait_queue *w, __u64 task)
{
	struct advance *first = advances_of(w, task);

	for (int i = 0; i < ADVANCE_TRIES; i++)
		if (first[i].task == task)
			return &first[i];
	for (int i = 0; i < ADVANCE_TRIES; i++)
		if (!is_waiting(&first[i]))
			return &first[i];
	return NULL;
}

__noinline int book_in_advance(__u32 cpu, __u64 address, __u64 now)
{
	struct task_struct *task = (struct task_struct *)address;
	struct wait_queue *w = bpf_map_lookup_elem(&waits, &cpu);
	struct advance *advance;
	__u64 queued;

	if (!w || !have_probe_read || !can_measure_waits())
		return 0;

	queued = BPF_CORE_READ(task, sched_info.last_queued);
	if (queued == 0 || queued + LONG_WAIT_NS > now ||
	    BPF_CORE_READ(task, se.cfs_rq, rq, cpu) != cpu)
		return 0;

	advance = find_advance(w, address);
	if (!advance)
		return 0;

	w->wait.waiter = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
	w->wait.queued_ns = queued;
	w->wait.now_ns = now;
	describe_wait(&w->wait, task, false);
	book_wait(cpu, cpu);
	*advance = (struct advance){ address, queued, now };
	return 0;
}

static __always_inline struct rq *this_rq(void)
{
	return BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), se.cfs_rq, rq);
}

static __always_inline __u64 stolen_time(struct rq *rq)
{
	return HAS(rq, prev_steal_time) ? BPF_CORE_READ(rq, prev_steal_time) : 0;
}

static __noinline void seal_waits(__u32 cpu)
{
	struct wait_queue *w = bpf_map_lookup_elem(&waits, &cpu);

	if (!w)
		return;

	if (have_probe_read) {
		struct rq *rq = this_rq();
		struct list_head *list = __builtin_preserve_access_index(&rq->cfs_tasks),
				 *node = list;
		__u64 offset = __CORE_RELO((struct task_struct *)0, se.group_node, BYTE_OFFSET);
		__u64 now = BPF_CORE_READ(rq, clock);

		for (int i = 0; i < MAX_TASKS_SEEN; i++) {
			node = BPF_CORE_READ(node, prev);
			if (node == list)
				break;
			book_in_advance(cpu, (__u64)node - offset, now);
		}

		w->sealed_stolen_ns = stolen_time(rq) - w->stolen_ns;
		w->stolen_ns += w->sealed_stolen_ns;
	}
	w->sealed = w->head;
}

/* Starts or stops measuring, as a new plan says. Without the helper, the next switch starts it. */
static __always_inline void switch_waits(__u32 cpu, struct journal *j)
{
	struct wait_queue *w = bpf_map_lookup_elem(&waits, &cpu);
	bool wanted = active_plan(j)->measures_waits;

	if (!can_measure_waits() || !w || wanted == measures_waits(j))
		return;

	w->since_ns = NOT_STARTED;
	if (wanted && have_probe_read) {
		struct rq *rq = this_rq();

		w->run_delay = BPF_CORE_READ(rq, rq_sched_info.run_delay);
		w->stolen_ns = stolen_time(rq);
		w->since_ns = w->started_ns = BPF_CORE_READ(rq, clock);
	}
	j->tag = wanted ? gate.tag + TAG_WAITS : gate.tag;
}
