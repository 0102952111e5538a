/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Checks that a sibling's enabled time starts when its leader is enabled. */

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "kernel/lab/event.h"
#include "kernel/reproducers/reproducers.h"

#define WAIT (10 * NSEC_PER_MSEC)

static bool differ(const char *how, int leader, int sibling)
{
	uint64_t first = event_read(leader).enabled, second = event_read(sibling).enabled;

	observe("%s: leader %.1f ms, sibling %.1f ms", how, ms(first), ms(second));
	return second > first + WAIT / 2;
}

static bool enabled_by_ioctl(void)
{
	int leader = event_open(on_task(0), EVENT_DISABLED);
	int sibling = event_open_sibling(on_task(0), 0, leader);

	spin(WAIT);
	event_enable(leader);
	spin(NSEC_PER_MSEC);
	event_disable(leader);
	return differ("by ioctl", leader, sibling);
}

static bool enabled_by_exec(void)
{
	int leader, sibling;
	pid_t pid = lab_fork();

	if (pid == 0) {
		int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

		raise(SIGSTOP);
		spin(WAIT);
		dup2(null, STDOUT_FILENO);
		dup2(null, STDERR_FILENO);
		execl("/proc/self/exe", program_invocation_name, "--version", NULL);
		_exit(EXIT_FAILURE);
	}

	if (waitpid(pid, NULL, WUNTRACED) < 0)
		skip("cannot wait for a child: %m");
	leader = event_open(on_task(pid), EVENT_DISABLED | EVENT_ENABLE_ON_EXEC);
	sibling = event_open_sibling(on_task(pid), 0, leader);
	kill(pid, SIGCONT);
	lab_wait(pid);
	return differ("by exec", leader, sibling);
}

void reproduce_group_enabled_time(void)
{
	bool affected = enabled_by_ioctl();

	affected |= enabled_by_exec();
	conclude(affected);
}
