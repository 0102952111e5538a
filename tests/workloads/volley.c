/* SPDX-License-Identifier: MIT */

/*
 * Two CPUs pass a number back and forth by spinning. That takes nanoseconds if they run at the
 * same instant, and a whole turn of the emulator if they do not.
 */

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "tests/workloads/workload.h"

static atomic_ullong ball;

static void *return_ball(void *unused)
{
	pin(1);
	for (;;)
		if (ball % 2 == 1)
			ball++;
	return NULL;
}

/* Ends after N rounds or MS milliseconds, and prints the number of rounds. */
int command_volley(char **args)
{
	uint64_t n = parse_number(args[0]), end = now_ns() + parse_number(args[1]) * NSEC_PER_MSEC;
	pthread_t partner;

	if (pthread_create(&partner, NULL, return_ball, NULL) != 0)
		errx(1, "cannot start a thread");
	pin(0);
	while (ball / 2 < n && now_ns() < end)
		if (ball % 2 == 0)
			ball++;
	printf("%llu\n", ball / 2);
	return 0;
}
