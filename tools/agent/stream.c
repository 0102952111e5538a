/* SPDX-License-Identifier: MIT */

#include <fcntl.h>
#include <netinet/in.h>
#include <pty.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <utmp.h>

#include "common/log.h"
#include "tools/agent/channel.h"
#include "tools/agent/stream.h"

static struct stream *stream_new(uint32_t id)
{
	struct stream *s = malloc(sizeof(*s));

	if (s)
		*s = (struct stream){ .id = id, .fds = { -1, -1, -1 } };
	return s;
}

static void close_all(int (*fds)[3])
{
	for (int i = 0; i < 3; i++)
		closep(&(*fds)[i]);
}

void stream_free(struct stream *s)
{
	close_all(&s->fds);
	buffer_clear(&s->input);
	free(s);
}

/* A terminal or a socket is one descriptor for both directions, which end separately. */
static int share_output_fd(struct stream *s)
{
	s->fds[0] = fcntl(s->fds[1], F_DUPFD_CLOEXEC, 0);
	return s->fds[0] < 0 ? negative_errno(errno) : 0;
}

static int open_terminal(struct stream *s, uint32_t size, int theirs[3])
{
	struct winsize window = { .ws_row = size >> 16, .ws_col = size & 0xffff };

	if (openpty(&s->fds[1], &theirs[0], NULL, NULL, &window) < 0)
		return negative_errno(errno);
	fcntl(s->fds[1], F_SETFD, FD_CLOEXEC);
	return share_output_fd(s);
}

static int open_pipes(struct stream *s, int theirs[3])
{
	for (int i = 0; i < 3; i++) {
		int ends[2];

		if (pipe2(ends, O_CLOEXEC) < 0)
			return negative_errno(errno);
		s->fds[i] = ends[i == STDIN_FILENO];
		theirs[i] = ends[i != STDIN_FILENO];
	}
	return 0;
}

static _Noreturn void run_shell(const char *command, const int fds[3], bool is_terminal)
{
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (is_terminal) {
		login_tty(fds[0]);
	} else {
		setsid();
		for (int i = 0; i < 3; i++)
			dup2(fds[i], i);
	}
	execl("/bin/sh", "sh", "-c", command, NULL);
	log_error_errno(errno, "cannot run the shell: %m");
	_exit(127);
}

static void stream_start(struct stream *s)
{
	for (int i = 0; i < 3; i++)
		if (s->fds[i] >= 0)
			fcntl(s->fds[i], F_SETFL, O_NONBLOCK);
	channel_send(FRAME_STARTED, s->id, s->pid, NULL, 0);
}

int stream_new_process(uint32_t id, const char *command, uint32_t terminal_size,
		       struct stream **ret_stream)
{
	_cleanup_(stream_freep) struct stream *s = stream_new(id);
	_cleanup_(close_all) int theirs[3] = { -1, -1, -1 };
	int r;

	if (!s)
		return -ENOMEM;
	r = terminal_size ? open_terminal(s, terminal_size, theirs) : open_pipes(s, theirs);
	if (r < 0)
		return r;

	s->pid = fork();
	if (s->pid < 0)
		return negative_errno(errno);
	if (s->pid == 0)
		run_shell(command, theirs, terminal_size != 0);

	stream_start(s);
	*ret_stream = TAKE_PTR(s);
	return 0;
}

int stream_new_connection(uint32_t id, uint16_t port, const char *path, struct stream **ret_stream)
{
	_cleanup_(stream_freep) struct stream *s = stream_new(id);
	struct sockaddr_in tcp = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_un local = { AF_UNIX };
	struct timeval patience = { .tv_sec = 10 };
	int r;

	if (!s)
		return -ENOMEM;
	if (strlen(path) >= sizeof(local.sun_path))
		return -ENAMETOOLONG;
	memcpy(local.sun_path, path, strlen(path) + 1);

	s->is_socket = true;
	s->fds[1] = socket(port ? AF_INET : AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (s->fds[1] < 0)
		return negative_errno(errno);
	/* A server whose backlog is full must not hold up the agent for good. */
	setsockopt(s->fds[1], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (port)
		r = connect(s->fds[1], (struct sockaddr *)&tcp, sizeof(tcp));
	else
		r = connect(s->fds[1], (struct sockaddr *)&local, sizeof(local));
	if (r < 0)
		return negative_errno(errno);
	r = share_output_fd(s);
	if (r < 0)
		return r;

	stream_start(s);
	*ret_stream = TAKE_PTR(s);
	return 0;
}

static void write_input(struct stream *s)
{
	if (s->input.size > 0) {
		ssize_t n = write(s->fds[0], s->input.data, s->input.size);

		if (n >= 0)
			buffer_consume(&s->input, n);
		else if (errno != EAGAIN)
			buffer_clear(&s->input);
	}
	if (s->input.size == 0 && s->input_ended) {
		if (s->is_socket)
			shutdown(s->fds[0], SHUT_WR);
		closep(&s->fds[0]);
	}
}

void stream_add_input(struct stream *s, const void *data, size_t size)
{
	if (s->fds[0] < 0)
		return;
	buffer_append(&s->input, data, size);
	s->input_ended = size == 0;
	write_input(s);
}

static void close_output(struct stream *s, int i)
{
	if (s->is_socket && s->fds[i] >= 0)
		channel_send(FRAME_DONE, s->id, 0, NULL, 0);
	closep(&s->fds[i]);
}

/* Returns the number of bytes passed on. */
static size_t relay_output(struct stream *s, int i)
{
	static char data[32768 - sizeof(struct frame)];
	ssize_t n;

	if (s->fds[i] < 0)
		return 0;
	n = read(s->fds[i], data, sizeof(data));
	if (n > 0) {
		channel_send(i == STDOUT_FILENO ? FRAME_STDOUT : FRAME_STDERR, s->id, 0, data, n);
		return n;
	}
	if (n == 0 || errno != EAGAIN)
		close_output(s, i);
	return 0;
}

void stream_signal(struct stream *s, int number)
{
	if (s->is_socket)
		close_output(s, STDOUT_FILENO);
	/* A child that has not yet run has no group of its own. */
	else if (s->pid > 0 && kill(-s->pid, number) < 0)
		kill(s->pid, number);
}

void stream_exited(struct stream *s, int wait_status)
{
	int status =
		WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);

	/* All that the process wrote fits in its pipes. What it left running may write for ever. */
	for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++) {
		ssize_t left = MAX(fcntl(s->fds[i], F_GETPIPE_SZ), 65536);

		for (ssize_t n = 1; n > 0 && left > 0; left -= n)
			n = (ssize_t)relay_output(s, i);
	}
	s->pid = 0;
	s->awaited = false;
	channel_send(FRAME_DONE, s->id, status, NULL, 0);
}

void stream_prepare_poll(const struct stream *s, struct pollfd fds[3])
{
	fds[0] = (struct pollfd){ s->input.size > 0 ? s->fds[0] : -1, POLLOUT };
	fds[1] = (struct pollfd){ s->fds[1], POLLIN };
	fds[2] = (struct pollfd){ s->fds[2], POLLIN };
}

void stream_dispatch(struct stream *s, const struct pollfd fds[3])
{
	if (fds[0].revents)
		write_input(s);
	for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++)
		if (fds[i].revents)
			relay_output(s, i);
}

bool stream_is_finished(const struct stream *s)
{
	return s->pid == 0 && s->fds[1] < 0 && s->fds[2] < 0;
}
