/* SPDX-License-Identifier: MIT */

/* Processes that pass through many cgroups, N at a time, and there get in each other's way. */

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define TURNS 2

static size_t read_lines(char ***ret)
{
	char *line = NULL, **lines = NULL;
	size_t n = 0, size;

	while (getline(&line, &size, stdin) > 0) {
		lines = reallocarray(lines, n + 1, sizeof(*lines));
		if (!lines || !(lines[n++] = strndup(line, strcspn(line, "\n"))))
			err(1, "cannot read the cgroups");
	}
	free(line);
	*ret = lines;
	return n;
}

static pthread_barrier_t *shared_barrier(unsigned n)
{
	pthread_barrier_t *barrier = mmap(NULL, sizeof(*barrier), PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrierattr_t attr;

	pthread_barrierattr_init(&attr);
	pthread_barrierattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	if (barrier == MAP_FAILED || pthread_barrier_init(barrier, &attr, n) != 0)
		errx(1, "cannot make a barrier for %u processes", n);
	return barrier;
}

int command_jostle(char **args)
{
	unsigned n = (unsigned)parse_number(args[0]), me = n - 1;
	pthread_barrier_t *barrier = shared_barrier(n);
	char **cgroups;
	size_t n_cgroups = read_lines(&cgroups);
	pid_t pid = 0;

	/* Each process starts the next. */
	while (me > 0 && (pid = fork()) == 0)
		me--;
	if (pid < 0)
		err(1, "cannot start");

	for (size_t first = 0; first < n_cgroups; first += n) {
		cgroup_join(cgroups[(first + me) % n_cgroups]);
		pthread_barrier_wait(barrier);
		for (int i = 0; i < TURNS; i++) {
			execute_instructions(1000);
			sched_yield();
		}
		pthread_barrier_wait(barrier);
	}
	wait(NULL);
	return 0;
}
