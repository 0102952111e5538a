/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Checks whether the verifier accepts bpf_perf_event_read_value(). */

#include "kernel/lab/shadow.h"
#include "kernel/reproducers/reproducers.h"

void reproduce_read_value_helper(void)
{
	uint64_t before, value, after;
	int fd;

	if (!shadow_available()) {
		observe("the verifier refused it: %s", shadow_refusal());
		conclude(true);
	}

	fd = event_open(on_cpu(), 0);
	before = event_read(fd).count;
	value = shadow_read(fd).count;
	after = event_read(fd).count;

	observe("it counted %.3f ms, between reads of %.3f and %.3f", ms(value), ms(before),
		ms(after));
	conclude(value < before || value > after);
}
