/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/*
 * What the BPF programs and the daemon share for cpu-wait. All times are on the clock of the CPU's
 * run queue. The layout is part of the saved state.
 */

#include <linux/types.h>

/* What an item is about, if it is not the id of the cgroup that held the CPU. */
#define WAIT_OTHER 0LL /* Idle held it, or nobody knows who did. */
#define WAIT_THROTTLED (-1LL)
#define WAIT_STOLEN (-2LL)                 /* Only the daemon makes these. */
#define WAIT_BUCKET(n) (-3LL - (__s64)(n)) /* The amount is a count. It is its own inverse. */

/* The first eight buckets are 256 ns wide. From then on four make a doubling, up to 73 minutes. */
#define BUCKET_UNIT_BITS 8
#define N_BUCKETS 132

/* How much one cgroup has waited for one reason, since the last flush. */
struct wait_item {
	__u64 waiter;
	__s64 what;
	__u64 amount;
	__u64 previous; /* The position of the last item with the same entry of the index. */
};

/* An owner's time on the CPU. It began when the one before it ended. */
struct tenure {
	__u64 end_ns, owner;
};

/*
 * The first ring has every tenure. The second has those that crossed a multiple of about 1 ms, and
 * the third of 67 ms, so that it reaches back 17 s however fast the CPU switches.
 */
#define N_RINGS 3
#define RING_SIZE 256
#define SECOND_RING_BITS 20
#define THIRD_RING_BITS 26

/* A cgroup's throttling on this CPU, when one of its tasks was last looked at. */
struct throttle {
	__u64 cfs_rq;
	__u64 total_ns; /* As the kernel has it. */
	__u64 ended_ns;
};

/* A wait that has not ended, and has been booked up to some time. */
struct advance {
	__u64 task, queued_ns, until_ns;
};

#define THROTTLE_BITS 7
#define ADVANCE_BITS 7
#define ADVANCE_TRIES 4
#define WAIT_INDEX_BITS 10

/* One task's wait, as the kernel describes it. */
struct wait {
	__u64 task, waiter, queued_ns, now_ns;
	__u64 cfs_rq, is_throttled;
	__u64 throttled_ns;    /* In all. 0 for a real-time task. */
	__u64 throttle_age_ns; /* Since the last throttling began. */
};

#define NOT_STARTED (~0ULL)

/* One CPU's. Its items are a queue like the journal's rows, and are sealed together with them. */
struct wait_queue {
	__u64 since_ns;  /* When the owner took the CPU, or NOT_STARTED. */
	__u64 run_delay; /* The kernel's sum of this CPU's waits, with all that have been booked. */
	__u64 sealed, head;
	__u64 n_tenures[N_RINGS];
	__u64 sampled_ns; /* When a wait last took more than a look at the owner. */

	__u64 started_ns;
	__u64 tail; /* The daemon's. */
	__u64 reported_tail;
	__u64 overflows;
	__u64 overflows_seen;              /* The daemon's. */
	__u64 stolen_ns, sealed_stolen_ns; /* By the hypervisor: in all, and of the sealed time. */
	__u64 unused;

	struct wait wait; /* The one at hand. On Linux 5.10 a function cannot be passed a struct. */
	struct throttle throttles[1 << THROTTLE_BITS];
	struct advance advances[(1 << ADVANCE_BITS) + ADVANCE_TRIES];
	struct tenure rings[N_RINGS][RING_SIZE];
	__u64 index[1 << WAIT_INDEX_BITS];
	struct wait_item items[];
};

/* The result of the program cgperf_lacks. */
enum kernel_lack {
	LACKS_NOTHING,
	LACKS_SCHEDSTATS,
	LACKS_GROUP_SCHEDULING,
	LACKS_KNOWN_FIELDS,
};
