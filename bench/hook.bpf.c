// SPDX-License-Identifier: GPL-2.0-only OR MIT

/* The least that a program on cgperfd's hook can cost, with and without reading the counters. */

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "bench/hook.h"
#include "bpf/kernel-types.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* The verifier takes the tests of these out, which leaves nothing but the calls. */
const volatile __u32 n_events;
const volatile __u32 timed; /* A bit for each event whose times are read too. */

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} events SEC(".maps");

SEC("?tp_btf/sched_switch")
int hook_empty(void *ctx)
{
	return 0;
}

SEC("?tp_btf/sched_switch")
int BPF_PROG(hook_floor, bool preempt, struct task_struct *prev, struct task_struct *next)
{
	struct bpf_perf_event_value value;
	__u64 first, n, with_times;

	if (prev->cgroups == next->cgroups)
		return 0;

	first = (__u64)bpf_get_smp_processor_id() * HOOK_EVENTS;
	n = n_events;
	with_times = timed;

#pragma unroll
	for (__u64 i = 0; i < HOOK_EVENTS; i++) {
		barrier_var(n); /* Or the compiler makes a loop of n turns. */
		if (i >= n)
			break;
		if (with_times >> i & 1)
			bpf_perf_event_read_value(&events, first + i, &value, sizeof(value));
		else
			bpf_perf_event_read(&events, first + i);
	}
	return 0;
}
