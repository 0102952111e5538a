/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Checks that a task switch costs no more when other CPUs have many events. */

#include <inttypes.h>

#include "kernel/lab/event.h"
#include "kernel/reproducers/reproducers.h"

#define EVENTS 3000
#define ROUNDS 200

/*
 * A multiplexing tick and a context switch put groups on the PMU by the same walk. Only the switch
 * can be had at will and without a PMU, so that is what is measured.
 *
 * The events are software events, which keeps the PMU counting through the walk.
 */
static struct partner partner_with_events(int cpu, unsigned n)
{
	struct partner partner = partner_new();

	partner_call(&partner);
	event_open(on_task(partner.pid), 0);
	for (unsigned i = 0; i < n; i++)
		event_open(on_task_and_cpu(partner.pid, cpu), 0);
	return partner;
}

/* Instructions, or nanoseconds if there is no counter. */
static uint64_t cost(const struct partner *partner, int counter)
{
	uint64_t start = counter >= 0 ? event_read(counter).count : wall_ns();

	partner_call(partner);
	return (counter >= 0 ? event_read(counter).count : wall_ns()) - start;
}

static int open_instructions(void)
{
	int fd = event_try(on_cpu(), EVENT_INSTRUCTIONS | EVENT_PINNED, -1);
	struct perf_value reading;

	spin(100 * NSEC_PER_USEC);
	return fd >= 0 && event_try_read(fd, &reading) >= 0 && reading.count > 0 ? fd : -1;
}

void reproduce_rotation_cost(void)
{
	uint64_t few = UINT64_MAX, many = UINT64_MAX;
	struct partner light, heavy;
	int other = lab_other_cpu(), counter;

	if (other < 0)
		skip("there is no other CPU");

	light = partner_with_events(other, 1);
	heavy = partner_with_events(other, EVENTS);
	counter = open_instructions();

	/* Noise only ever adds, and taking turns gives both the same. So the least is steady. */
	for (int i = 0; i < ROUNDS; i++) {
		uint64_t a = cost(&light, counter), b = cost(&heavy, counter);

		few = MIN(few, a);
		many = MIN(many, b);
	}

	observe("%" PRIu64 " %s there and back with 1 event on another CPU, %" PRIu64
		" with %d (least of %d)",
		few, counter >= 0 ? "instructions" : "ns", many, EVENTS, ROUNDS);
	conclude(many > (counter >= 0 ? few + few / 4 : 2 * few));
}
