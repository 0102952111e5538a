/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/*
 * Measures a wait when the task gets the CPU, or is moved to another. No wake-up hook is needed:
 * the scheduler notes in sched_info.last_queued when each task began to wait.
 */

#include "bpf/blame.bpf.h"

/* A flush books what a task has waited so far, if that is at least this. */
#define LONG_WAIT_NS 10000000

#define MAX_CPU_MAX_PERIOD_NS 1000000000

/* A hook's arguments can be followed directly, and other addresses only through a helper. */
#define LOAD(directly, pointer, field) \
	((directly) ? (pointer)->field : BPF_CORE_READ(pointer, field))

static __always_inline enum kernel_lack kernel_lacks(void)
{
	if (!HAS(rq, rq_sched_info))
		return LACKS_SCHEDSTATS;
	if (!HAS(task_struct, se.cfs_rq))
		return LACKS_GROUP_SCHEDULING;
	if (HAS(cfs_rq, throttle_count) && !HAS(cfs_rq, throttled_clock_pelt) &&
	    !HAS(cfs_rq, throttled_clock_task))
		return LACKS_KNOWN_FIELDS;
	return LACKS_NOTHING;
}

static __always_inline bool can_measure_waits(void)
{
	return n_wait_items > 0 && kernel_lacks() == LACKS_NOTHING;
}

static __always_inline bool measures_waits(struct journal *j)
{
	return can_measure_waits() && j->tag == gate.tag + TAG_WAITS;
}

static __always_inline __u64 throttled_time(struct cfs_rq *cfs_rq, bool directly)
{
	if (HAS(cfs_rq, throttled_clock_pelt))
		return LOAD(directly, cfs_rq, throttled_clock_pelt_time);
	if (HAS(cfs_rq, throttled_clock_task))
		return LOAD(directly, cfs_rq, throttled_clock_task_time);
	return 0;
}

/* Fills in all but the times of the wait itself. */
static __always_inline void describe_wait(struct wait *wait, struct task_struct *task,
					  bool directly)
{
	struct cfs_rq *cfs_rq = LOAD(directly, task, se.cfs_rq);
	struct rq *rq = LOAD(directly, cfs_rq, rq);

	wait->task = (__u64)task;
	wait->cfs_rq = (__u64)cfs_rq;
	wait->is_throttled = wait->throttled_ns = 0;
	if (!HAS(cfs_rq, throttle_count) || LOAD(directly, task, prio) < MAX_RT_PRIO)
		return;

	wait->is_throttled = LOAD(directly, cfs_rq, throttle_count);
	wait->throttled_ns = throttled_time(cfs_rq, directly);
	if (wait->throttled_ns == 0)
		return;

	if (HAS(cfs_rq, throttled_clock_pelt))
		wait->throttle_age_ns = LOAD(directly, rq, clock_pelt) -
					LOAD(directly, rq, lost_idle_time) -
					LOAD(directly, cfs_rq, throttled_clock_pelt);
	else
		wait->throttle_age_ns = LOAD(directly, rq, clock_task) -
					LOAD(directly, cfs_rq, throttled_clock_task);
}

static __always_inline struct throttle *throttle_of(struct wait_queue *w, __u64 cfs_rq)
{
	return &w->throttles[spread(cfs_rq, THROTTLE_BITS)];
}

/*
 * When the task's cgroup, or an ancestor, was last let go by cpu.max. The kernel keeps only when
 * that throttling began, and the sum of all, so its length is what the sum has gained.
 */
static __always_inline __u64 throttled_until(struct wait_queue *scene, const struct wait *wait)
{
	struct throttle *t = throttle_of(scene, wait->cfs_rq);
	__u64 length_ns = wait->throttled_ns - t->total_ns;

	if (wait->is_throttled)
		return wait->now_ns;
	if (wait->throttled_ns == 0)
		return 0;

	if (t->cfs_rq != wait->cfs_rq || (__s64)length_ns < 0)
		length_ns = at_most(wait->throttled_ns, MAX_CPU_MAX_PERIOD_NS);
	if (length_ns > 0) {
		__s64 ago_ns = wait->throttle_age_ns - length_ns;

		*t = (struct throttle){ wait->cfs_rq, wait->throttled_ns, wait->now_ns };
		if (ago_ns > 0)
			t->ended_ns -= ago_ns < t->ended_ns ? ago_ns : t->ended_ns;
	}
	return t->ended_ns;
}

static __always_inline struct advance *advances_of(struct wait_queue *w, __u64 task)
{
	return &w->advances[spread(task, ADVANCE_BITS)];
}

/* How far flushes have booked this wait already. */
__noinline __u64 booked_until(__u32 scene, __u64 task, __u64 queued_ns)
{
	struct wait_queue *w = bpf_map_lookup_elem(&waits, &scene);

	for (int i = 0; w && i < ADVANCE_TRIES; i++) {
		const struct advance *a = advances_of(w, task) + i;

		if (a->task == task && a->queued_ns == queued_ns)
			return a->until_ns;
	}
	return 0;
}

/*
 * Books this CPU's wait at hand, which was for the CPU `scene`. All of it that came before the end
 * of a throttling counts as throttled, so a neighbour is never blamed for a cgroup's own limit.
 * Returns the length of the rest.
 */
__noinline __u64 book_wait(__u32 cpu, __u32 scene)
{
	struct wait_queue *w = bpf_map_lookup_elem(&waits, &cpu),
			  *s = bpf_map_lookup_elem(&waits, &scene);
	struct journal *j = bpf_map_lookup_elem(&journals, &scene);
	__u64 from_ns, free_ns;
	struct wait *wait;

	if (!w || !s || !j)
		return 0;

	wait = &w->wait;
	from_ns = later(wait->queued_ns, s->started_ns);
	if (wait->now_ns - wait->queued_ns >= LONG_WAIT_NS)
		from_ns = later(from_ns, booked_until(scene, wait->task, wait->queued_ns));

	free_ns = later(wait->queued_ns, throttled_until(s, wait));
	if (free_ns > wait->now_ns || from_ns > wait->now_ns)
		return 0;
	if (free_ns > from_ns) {
		book(cpu, wait->waiter, WAIT_THROTTLED, free_ns - from_ns);
		from_ns = free_ns;
	}

	if (from_ns < s->since_ns) {
		blame_earlier(cpu, scene, wait->waiter, from_ns);
		from_ns = s->since_ns;
	}
	book(cpu, wait->waiter, j->owner, wait->now_ns - from_ns);
	return wait->now_ns - free_ns;
}

/* The two bits below the highest, and which that is. BPF has no instruction for it. */
static __always_inline __u64 bucket_of(__u64 ns)
{
	__u64 value = ns >> BUCKET_UNIT_BITS, bucket = 0;

#define HALVE(times)                   \
	if (value >= 4 << (times)) {   \
		value >>= (times);     \
		bucket += 4 * (times); \
		barrier_var(value);    \
	}
	if (value >= 4 << 4) {
		if (rarely(value >> 34))
			return N_BUCKETS - 1;
		HALVE(16)
		HALVE(8)
		HALVE(4)
	}
	HALVE(2)
	HALVE(1)
#undef HALVE
	return bucket + value;
}

static __noinline __u64 book_unusual_wait(__u32 cpu, struct wait_queue *w, struct task_struct *task,
					  __u64 waiter)
{
	w->wait.waiter = waiter;
	w->wait.queued_ns = task->sched_info.last_queued;
	w->wait.now_ns = task->se.cfs_rq->rq->clock;
	if (w->since_ns == NOT_STARTED)
		w->since_ns = w->started_ns = w->wait.now_ns;

	describe_wait(&w->wait, task, true);
	return book_wait(cpu, cpu);
}

/* Whether book_wait() has seen all the throttling that there has been. */
static __always_inline bool throttling_is_known(struct wait_queue *w, struct cfs_rq *cfs_rq)
{
	__u64 throttled_ns = throttled_time(cfs_rq, true);

	if (usually(throttled_ns == 0))
		return true;

	/* The verifier lets an address be hashed only when it has been through a map. */
	w->wait.cfs_rq = (__u64)cfs_rq;
	return throttled_ns == throttle_of(w, *(volatile __u64 *)&w->wait.cfs_rq)->total_ns;
}

/* For the scheduler, before the owner changes. `waiter` is the owner of `next`. */
static __always_inline void end_wait(const __u32 *cpu, struct journal *j, struct task_struct *next,
				     __u64 waiter)
{
	struct wait_queue *w = bpf_map_lookup_elem(&waits, cpu);
	struct cfs_rq *cfs_rq = next->se.cfs_rq;
	struct rq *rq = cfs_rq->rq;
	__u64 now = rq->clock, queued = next->sched_info.last_queued, waited = now - queued;

	if (!w)
		return;

	/* The kernel adds this wait only after the hook. */
	w->run_delay = rq->rq_sched_info.run_delay + (queued ? waited : 0);
	if (queued) {
		/* Most waits are short, and behind one owner alone. */
		if (usually(queued >= w->since_ns && waited < LONG_WAIT_NS &&
			    throttling_is_known(w, cfs_rq)))
			book_quickly(cpu, w, waiter, j->owner, waited);
		else
			waited = book_unusual_wait(*cpu, w, next, waiter);
		book_quickly(cpu, w, waiter, WAIT_BUCKET(bucket_of(waited)), 1);
	} else if (w->since_ns == NOT_STARTED) {
		w->since_ns = w->started_ns = now;
	}

	if (waiter != j->owner)
		end_tenure(w, j->owner, now);
}

/*
 * A waiting task is being moved to another CPU, by any CPU. The kernel has already cleared its
 * last_queued, but what the old CPU's sum of waits has gained is this task's.
 */
static __always_inline void interrupt_wait(struct task_struct *task)
{
	struct rq *rq = task->se.cfs_rq->rq;
	__u32 cpu = bpf_get_smp_processor_id(), scene = rq->cpu;
	struct wait_queue *w = bpf_map_lookup_elem(&waits, &cpu),
			  *s = bpf_map_lookup_elem(&waits, &scene);
	struct journal *j = bpf_map_lookup_elem(&journals, &cpu);
	struct journal *there = bpf_map_lookup_elem(&journals, &scene);
	__u64 waited;

	if (!w || !s || !j || !there || !measures_waits(there) || s->since_ns == NOT_STARTED)
		return;

	waited = rq->rq_sched_info.run_delay - s->run_delay;
	s->run_delay += waited;

	/* It is busy if this is an interrupt within a flush, which a few in a million are. */
	if (waited == 0 || !measures_waits(j) || j->busy)
		return;

	w->wait.waiter = cgroup_of(task)->kn->id;
	w->wait.now_ns = rq->clock;
	w->wait.queued_ns = w->wait.now_ns - waited;
	describe_wait(&w->wait, task, true);
	book_wait(cpu, scene);
}
