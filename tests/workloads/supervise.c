/* SPDX-License-Identifier: MIT */

/* As much of systemd as a restart needs: Type=notify, Restart=always and the descriptor store. */

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define NOTIFY_SOCKET "/run/notify"
#define MAX_STORED 64
#define FIRST_PASSED_FD 3

static struct {
	int fd;
	char name[64];
} stored[MAX_STORED];
static size_t n_stored;

static void keep(const char *name, int fd)
{
	if (n_stored == MAX_STORED)
		errx(1, "the descriptor store is full");
	stored[n_stored].fd = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_PASSED_FD + MAX_STORED);
	snprintf(stored[n_stored++].name, sizeof(stored[0].name), "%s", name);
	close(fd);
}

static void drop(const char *name)
{
	for (size_t i = n_stored; i-- > 0;)
		if (strcmp(stored[i].name, name) == 0) {
			close(stored[i].fd);
			stored[i] = stored[--n_stored];
		}
}

static void receive(int notify_fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(MAX_STORED * sizeof(int))];
	char text[256] = "", *name;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ text, sizeof(text) - 1 },
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	struct cmsghdr *header;

	if (recvmsg(notify_fd, &message, MSG_CMSG_CLOEXEC) < 0)
		err(1, "cannot receive");

	name = strstr(text, "FDNAME=");
	if (!name)
		return;
	name += strlen("FDNAME=");

	if (strstr(text, "FDSTOREREMOVE=1"))
		drop(name);
	header = CMSG_FIRSTHDR(&message);
	for (size_t i = 0; header && CMSG_LEN((i + 1) * sizeof(int)) <= header->cmsg_len; i++)
		keep(name, ((int *)CMSG_DATA(header))[i]);
}

static void become_service(char **command)
{
	char text[MAX_STORED * sizeof(stored[0].name)] = "";
	size_t length = 0;

	for (size_t i = 0; i < n_stored; i++) {
		dup2(stored[i].fd, FIRST_PASSED_FD + (int)i);
		length += (size_t)snprintf(text + length, sizeof(text) - length, "%s%s",
					   i > 0 ? ":" : "", stored[i].name);
	}
	setenv("NOTIFY_SOCKET", NOTIFY_SOCKET, true);
	if (n_stored > 0) {
		setenv("LISTEN_FDNAMES", text, true);
		snprintf(text, sizeof(text), "%zu", n_stored);
		setenv("LISTEN_FDS", text, true);
		snprintf(text, sizeof(text), "%d", getpid());
		setenv("LISTEN_PID", text, true);
	}
	execvp(command[0], command);
	err(127, "%s", command[0]);
}

static void run_once(int notify_fd, char **command)
{
	struct pollfd fds[] = { { notify_fd, POLLIN }, { -1, POLLIN } };
	pid_t pid = fork();

	if (pid == 0)
		become_service(command);
	fds[1].fd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (fds[1].fd < 0)
		err(1, "cannot start %s", command[0]);
	printf("%d\n", pid);
	fflush(stdout);

	while (poll(fds, 2, -1) > 0 && fds[0].revents)
		receive(notify_fd);
	close(fds[1].fd);
	waitpid(pid, NULL, 0);
}

/* Starts the command for each line of input, once its last run has ended, and prints its pid. */
int command_supervise(char **args)
{
	const struct sockaddr_un address = { AF_UNIX, NOTIFY_SOCKET };
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	unlink(NOTIFY_SOCKET);
	if (bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		err(1, "cannot bind %s", NOTIFY_SOCKET);

	while (await_line())
		run_once(fd, args);
	return 0;
}
