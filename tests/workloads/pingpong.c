/* SPDX-License-Identifier: MIT */

/* Two processes that pass a byte back and forth, which on one CPU is nothing but switches. */

#include <sched.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define WARM_UP_ROUNDS 100

static void pass(int in, int out, uint64_t rounds)
{
	for (char byte; rounds > 0; rounds--)
		if (read(in, &byte, 1) != 1 || write(out, &byte, 1) != 1)
			err(1, "the other side is gone");
}

/* Prints the nanoseconds per switch. */
int command_pingpong(char **args)
{
	uint64_t rounds = parse_number(args[2]), start;
	int there[2], back[2];
	pid_t pid;

	/* With no preemption on wake-up, every switch takes the same path through the kernel. */
	if (sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }) < 0)
		err(1, "cannot use SCHED_BATCH");
	if (pipe(there) < 0 || pipe(back) < 0 || (pid = fork()) < 0)
		err(1, "cannot start");

	cgroup_join(args[pid == 0]);
	if (pid == 0) {
		pass(there[0], back[1], rounds + 2 * (uint64_t)WARM_UP_ROUNDS);
		_exit(0);
	}

	if (write(there[1], "", 1) != 1)
		err(1, "cannot write");
	pass(back[0], there[1], WARM_UP_ROUNDS);
	start = now_ns();
	pass(back[0], there[1], rounds);
	printf("%.1f\n", (double)(now_ns() - start) / (double)(2 * rounds));

	/* These keep the other side's exit out of the measurement. */
	pass(back[0], there[1], WARM_UP_ROUNDS);
	waitpid(pid, NULL, 0);
	return 0;
}
