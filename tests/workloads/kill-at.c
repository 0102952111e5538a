/* SPDX-License-Identifier: MIT */

/* Kills a process at a chosen system call, which reaches moments that are too short for a timer. */

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "tests/workloads/workload.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)

/* Returns false if the process has ended. */
static bool await_stop(pid_t pid, int *status)
{
	if (waitpid(pid, status, __WALL) < 0)
		err(1, "cannot wait for process %d", pid);
	return WIFSTOPPED(*status);
}

/* Prints "ready" once it is counting, and at the end how many calls it saw. */
int command_kill_at(char **args)
{
	pid_t pid = (pid_t)parse_number(args[0]);
	uint64_t n_stops = 0, n_calls = parse_number(args[1]);
	cpu_set_t cpus;
	int status;

	/* Each stop wakes the other process, which is far cheaper on the same CPU. */
	if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0 ||
	    sched_setaffinity(pid, sizeof(cpus), &cpus) < 0)
		err(1, "cannot set the CPUs of process %d", pid);
	if (ptrace(PTRACE_SEIZE, pid, 0L, (long)PTRACE_O_TRACESYSGOOD) < 0 ||
	    ptrace(PTRACE_INTERRUPT, pid, 0L, 0L) < 0)
		err(1, "cannot trace process %d", pid);
	puts("ready");
	fflush(stdout);

	/* A call stops the process twice: on the way in and on the way out. */
	while (await_stop(pid, &status)) {
		bool is_call = WSTOPSIG(status) == SYSCALL_STOP, is_event = status >> 16 != 0;
		long signal = is_call || is_event ? 0 : WSTOPSIG(status);

		if (is_call && ++n_stops > 2 * n_calls)
			kill(pid, SIGKILL);
		else
			ptrace(PTRACE_SYSCALL, pid, 0L, signal);
	}
	printf("%llu\n", (unsigned long long)(n_stops / 2));
	return 0;
}
