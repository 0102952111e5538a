/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/* Finds the owner's row in a CPU's journal, and adds to it what the plan's counters have gained. */

#include "bpf/base.bpf.h"

/* A full queue has at most 16 rows for each entry of the index, and a search follows up to 96. */
#define LINKS_PER_CALL 12
#define CALLS_PER_SEARCH 8

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(map_flags, BPF_F_PRESERVE_ELEMS);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} perf_events SEC(".maps");

/*
 * Returns the row's offset in j->words. `task` is the one that ran, if known. It may have been
 * moved away from the owner since.
 */
static __always_inline __u64 append_row(struct journal *j, __u64 *index_entry,
					struct task_struct *task)
{
	__u64 tail = *(volatile __u64 *)&j->tail; /* Pairs with the release in drain_erase(). */
	__u64 head = j->head + active_plan(j)->row_words;
	__u64 row = ordered_after(tail, j->head) & (queue_words - 1);

	if (head - tail > queue_words) {
		j->overflows++;
		row = OVERFLOW_ROW(queue_words, j->n_seals);
		j->words[row + COLUMN_OWNER] = OWNER_LOST;
		return row;
	}

	if (head - tail > queue_words / 2 && j->reported_tail != tail) {
		j->reported_tail = tail;
		wake_daemon(NOTICE_FLUSH_WANTED);
	}

	j->words[row + COLUMN_OWNER] = j->owner;
	if (*index_entry >= j->sealed)
		j->words[row + COLUMN_PARENT] = (j->head - *index_entry) << PARENT_BITS;
	if (task && cgroup_of(task)->kn->id == j->owner)
		j->words[row + COLUMN_PARENT] |= parent_id(cgroup_of(task)) & PARENT_MASK;

	*index_entry = j->head;
	j->head = head;
	return row;
}

/* Squared, because ids come in strides, and some strides would hit only a few entries. */
static __always_inline __u64 index_of(__u64 owner)
{
	return owner * owner * 0x9e3779b97f4a7c15ULL >> (64 - INDEX_BITS);
}

/* The position of a row that is open, and is not the owner's. */
static __always_inline bool is_anothers(struct journal *j, __u64 position)
{
	return position >= j->sealed &&
	       j->words[(position & (queue_words - 1)) + COLUMN_OWNER] != j->owner;
}

/*
 * Goes some way along a chain of rows, and stops at the owner's. Returns 0 at the chain's end. It
 * is global for the reason that take_batch_at() is.
 */
__noinline __u64 follow_chain(__u32 cpu, __u64 position)
{
	struct journal *j = bpf_map_lookup_elem(&journals, &cpu);

	for (int i = 0; j && i < LINKS_PER_CALL && is_anothers(j, position); i++) {
		__u64 back =
			j->words[(position & (queue_words - 1)) + COLUMN_PARENT] >> PARENT_BITS;

		if (back == 0)
			return 0;
		position -= back;
	}
	return position;
}

static __noinline __u64 find_row(struct journal *j, struct task_struct *task)
{
	__u64 *entry = &j->index[index_of(j->owner)], position = *entry;

	for (int i = 0; i < CALLS_PER_SEARCH && is_anothers(j, position); i++)
		position = follow_chain(bpf_get_smp_processor_id(), position);

	if (position < j->sealed || is_anothers(j, position))
		return append_row(j, entry, task);
	return position & (queue_words - 1);
}

/* Counting goes on from the next good reading. The step's address would cost callers a register. */
static __noinline void drop_reading(struct journal *j, struct step *steps, __u64 i, __s64 reading)
{
	if (reading < 0 || steps[i].baseline != NO_BASELINE)
		j->read_errors++;
	steps[i].baseline = reading < 0 ? NO_BASELINE : reading;
}

static __always_inline void add_gain(struct journal *j, struct step *steps, __u64 *row, int i,
				     __s64 reading)
{
	__s64 baseline = (__s64)steps[i].baseline;

	/* An error is negative, and a missing baseline is above any reading. */
	if (usually(reading >= baseline)) {
		__u64 sum = row[COLUMN_FIRST_STEP + i] + reading;

		barrier_var(sum); /* Saves a copy of the reading. */
		row[COLUMN_FIRST_STEP + i] = sum - baseline;
		steps[i].baseline = reading;
	} else {
		drop_reading(j, steps, i, reading);
	}
}

static __always_inline void read_timed(__u32 key, struct bpf_perf_event_value *value)
{
	if (rarely(!have_read_value ||
		   bpf_perf_event_read_value(&perf_events, key, value, sizeof(*value)) != 0))
		value->counter = value->enabled = value->running = ~0ULL;
	barrier(); /* Or the error's numbers take up registers during the call. */
}

/*
 * Not 0 if the task comes from another CPU, which the kernel counts just after the scheduler hook.
 * BPF_CORE_READ_BITFIELD() would take twice the instructions.
 */
static __always_inline __u64 has_migrated(struct task_struct *task)
{
	const __u32 *word;

	if (!bpf_core_field_exists(task->sched_migrated) ||
	    bpf_core_field_size(task->sched_migrated) != sizeof(*word))
		return true;

	word = (void *)task + __CORE_RELO(task, sched_migrated, BYTE_OFFSET);
	return (__u64)*word << __CORE_RELO(task, sched_migrated, LSHIFT_U64) >> 63;
}

/*
 * Whether the step's event cannot have counted since the last charge. Only the scheduler can tell,
 * and it gives the task that comes next.
 */
static __always_inline bool can_spare(struct journal *j, __u64 kind, struct task_struct *next)
{
	__u64 arrivals;

	if (kind == STEP_BUSY_COUNT)
		return j->owner == OWNER_IDLE;

	/* Only the owner's first task is asked. Any later one may have migrated. */
	arrivals = j->migrated + j->switches;
	j->migrated = has_migrated(next);
	return arrivals == 1;
}

/* Keeps the compiler from turning tests that are in the order of their likelihood into a tree. */
#define IS(kind, value)            \
	({                         \
		barrier_var(kind); \
		(kind) == (value); \
	})

/* Returns whether more steps follow. `next` is only looked at in the scheduler. */
static __always_inline bool take_steps(struct journal *j, struct step *steps, __u64 *row, int first,
				       int end, bool in_scheduler, struct task_struct *next)
{
#pragma unroll
	for (int i = first; i < end; i++) {
		struct bpf_perf_event_value value;
		__u64 kind = steps[i].kind;
		__s64 reading;

		if (i == 0 && usually(IS(kind, STEP_CLOCK))) {
			reading = (__s64)bpf_ktime_get_ns();
		} else if (usually(IS(kind, STEP_COUNT))) {
			reading = (__s64)bpf_perf_event_read(&perf_events, steps[i].key);
		} else if (IS(kind, STEP_END)) {
			return false;
		} else if (IS(kind, STEP_RUNNING)) {
			reading = (__s64)j->running;
		} else if (IS(kind, STEP_TIMED)) {
			read_timed(steps[i].key, &value);
			j->running = value.running;
			reading = (__s64)value.counter;
		} else if (in_scheduler && can_spare(j, kind, next)) {
			continue;
		} else {
			reading = (__s64)bpf_perf_event_read(&perf_events, steps[i].key);
		}
		add_gain(j, steps, row, i, reading);
	}
	return true;
}

static __always_inline bool take_batch(struct journal *j, struct step *steps, __u64 *row,
				       bool in_scheduler, struct task_struct *next)
{
	struct bpf_perf_event_value value;

	/* Or the compiler works these addresses out again after every call. */
	barrier_var(steps);
	barrier_var(row);

	if (steps[0].kind == STEP_ENABLED) {
		read_timed(steps[1].key, &value);
		add_gain(j, steps, row, 0, (__s64)value.enabled);
		add_gain(j, steps, row, 1, (__s64)value.counter);
		add_gain(j, steps, row, 2, (__s64)value.running);
	} else if (!take_steps(j, steps, row, 0, 3, in_scheduler, next)) {
		return false;
	}
	return take_steps(j, steps, row, 3, STEPS_PER_BATCH, in_scheduler, next);
}

/*
 * The verifier follows every turn of a loop, but checks a global function only once. That makes the
 * programs load ten times faster, at the price of finding the journal again.
 */
__noinline int take_batch_at(__u32 cpu, __u64 first, __u64 row)
{
	struct journal *j = bpf_map_lookup_elem(&journals, &cpu);

	first = at_most(first, MAX_STEPS - STEPS_PER_BATCH);
	row = at_most(row, OVERFLOW_ROW(queue_words, 1));
	return j &&
	       take_batch(j, &active_plan(j)->steps[first], &j->words[row + first], false, NULL);
}

static __noinline void take_batches(struct journal *j, __u64 first, const __u64 *row)
{
	__u32 cpu = bpf_get_smp_processor_id();

	while (first < MAX_STEPS && take_batch_at(cpu, first, row - j->words))
		first += STEPS_PER_BATCH;
}

/* Adds all that happened on this CPU since the last charge to the owner's row. */
static __always_inline void charge(struct journal *j)
{
	if (active_plan(j)->generation == j->generation) {
		__u64 *row = &j->words[find_row(j, NULL)];

		row[COLUMN_SWITCHES] += j->switches;
		take_batches(j, 0, row);
	}
	j->switches = 0;
	j->migrated = true;
}

/* charge(), for the scheduler. It has the first try of the index and the first batch in line. */
static __always_inline void hand_over(struct journal *j, struct task_struct *prev,
				      struct task_struct *next, __u64 owner)
{
	__u64 old_owner = j->owner;
	struct plan *plan = active_plan(j);

	barrier_var(plan);
	if (usually(plan->generation == j->generation)) {
		__u64 position = j->index[index_of(old_owner)];
		__u64 *row = &j->words[position & (queue_words - 1)];

		barrier_var(row);
		if (rarely(position < j->sealed || row[COLUMN_OWNER] != old_owner))
			row = &j->words[find_row(j, prev)];

		row[COLUMN_SWITCHES] += j->switches;
		if (take_batch(j, plan->steps, row, true, next))
			take_batches(j, STEPS_PER_BATCH, row);
	} else if (owner > OWNER_ROOT) {
		j->ran_uncounted = j->is_wanted;
	}
	j->switches = 0;
	j->owner = owner;
}

/* The events that stay go on from their last readings, so that nothing falls between two plans. */
static __always_inline void swap_plans(struct journal *j)
{
	const struct step *old = active_plan(j)->steps;
	struct step *step = j->plans[~j->active_plan & 1].steps;

	for (int i = 0; i < MAX_STEPS && step->kind != STEP_END; i++, step++) {
		__u64 previous = step->previous;

		barrier_var(previous);
		if (previous < MAX_STEPS)
			step->baseline = old[previous].baseline;
	}
	j->active_plan ^= 1;
}
