/* SPDX-License-Identifier: MIT */

#include <sys/socket.h>
#include <sys/wait.h>

#include "cli/stat/child.h"
#include "common/log.h"

static bool reap(struct child *child, int flags)
{
	int status;

	if (child->pid > 0 && waitpid(child->pid, &status, flags) == child->pid) {
		child->pid = 0;
		child->status = WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status)
						    : WEXITSTATUS(status);
	}
	return child->pid == 0;
}

bool child_has_ended(struct child *child)
{
	return reap(child, WNOHANG);
}

void child_clear(struct child *child)
{
	if (child->fd < 0)
		return;
	closep(&child->fd);
	reap(child, 0);
}

static _Noreturn void wait_and_exec(int fd, char **argv, const sigset_t *mask)
{
	int error = 0;

	sigprocmask(SIG_SETMASK, mask, NULL);

	/* Whatever runs after recv() is counted, so it is as little as can be. */
	if (send(fd, &error, sizeof(error), MSG_NOSIGNAL) < 0 ||
	    recv(fd, &error, sizeof(error), 0) <= 0)
		_exit(EXIT_FAILURE);
	execvp(argv[0], argv);

	error = errno;
	send(fd, &error, sizeof(error), MSG_NOSIGNAL);
	_exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

int child_fork(struct child *child, char **argv, const sigset_t *mask)
{
	int fds[2], ready;
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0)
		return log_error_errno(errno, "cannot start %s: %m", argv[0]);

	/* If this came to us ignored, the kernel would throw the exit status away. */
	signal(SIGCHLD, SIG_DFL);

	pid = fork();
	if (pid == 0) {
		close(fds[0]);
		wait_and_exec(fds[1], argv, mask);
	}
	if (pid < 0) {
		int r = log_error_errno(errno, "cannot start %s: %m", argv[0]);

		close(fds[0]);
		close(fds[1]);
		return r;
	}

	close(fds[1]);
	*child = (struct child){ .argv = argv, .pid = pid, .fd = fds[0] };
	recv(child->fd, &ready, sizeof(ready), 0);
	return 0;
}

int child_release(struct child *child)
{
	_cleanup_close_ int fd = TAKE_FD(child->fd);
	int error = 0;

	/* A successful exec closes the other end. So does a signal, which is reported later. */
	send(fd, &error, sizeof(error), MSG_NOSIGNAL);
	if (recv(fd, &error, sizeof(error), 0) <= 0)
		return 0;

	reap(child, 0);
	if (error == ENOENT && !strchr(child->argv[0], '/'))
		return log_error_errno(error, "cannot run %s: command not found", child->argv[0]);
	return log_error_errno(error, "cannot run %s: %m", child->argv[0]);
}
