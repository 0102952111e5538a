/* SPDX-License-Identifier: MIT */

/* Process 1 of a guest: runs commands, writes files and opens connections for the host. */

#include <fcntl.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <utlist.h>

#include "common/log.h"
#include "tools/agent/channel.h"
#include "tools/agent/stream.h"

struct agent {
	int port, children;
	struct stream *streams;
	bool brake;
};

static int put_file(char *path, mode_t mode, const char *data, size_t size)
{
	_cleanup_close_ int fd = -1;

	for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0755);
		*slash = '/';
	}

	/* Never write through a link: it may lead to busybox. */
	unlink(path);
	if (S_ISLNK(mode))
		return symlink(data, path) < 0 ? negative_errno(errno) : 0;

	fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
	if (fd < 0)
		return negative_errno(errno);
	for (size_t done = 0; done < size;) {
		ssize_t n = write(fd, data + done, size - done);

		if (n < 0)
			return negative_errno(errno);
		done += n;
	}
	return 0;
}

static int switch_root(const char *path)
{
	if (chdir(path) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0 ||
	    chdir("/tmp") < 0)
		return negative_errno(errno);
	return 0;
}

/* The agent lives on as a child of the new init. It must have no children of its own. */
static int hand_over(const char *init)
{
	pid_t pid = fork();

	if (pid <= 0)
		return pid < 0 ? negative_errno(errno) : 0;
	execl(init, init, NULL);
	log_error_errno(errno, "cannot run %s: %m", init);
	_exit(EXIT_FAILURE);
}

/* Returns 0 when the request is done, and 1 when it has become a stream. */
static int handle_request(struct agent *a, const struct frame *f, char *data)
{
	struct stream *s = NULL;
	size_t path_size;
	int r;

	switch (f->type) {
	case FRAME_EXEC:
		r = stream_new_process(f->id, data, f->arg, &s);
		break;
	case FRAME_CONNECT:
		r = stream_new_connection(f->id, f->arg, data, &s);
		break;
	case FRAME_PUT:
		path_size = strlen(data) + 1;
		if (path_size > f->size)
			return -EINVAL;
		return put_file(data, f->arg, data + path_size, f->size - path_size);
	case FRAME_CLOCK:
		r = clock_settime(CLOCK_REALTIME, &(struct timespec){ .tv_sec = f->arg });
		return r < 0 ? negative_errno(errno) : 0;
	case FRAME_BRAKE:
		a->brake = true;
		return 0;
	case FRAME_SWITCH_ROOT:
		return switch_root(data);
	case FRAME_HAND_OVER:
		return hand_over(data);
	case FRAME_SETENV:
		if (strlen(data) >= f->size)
			return -EINVAL;
		return setenv(data, data + strlen(data) + 1, true) < 0 ? negative_errno(errno) : 0;
	default:
		return -EOPNOTSUPP;
	}
	if (r < 0)
		return r;
	LL_PREPEND(a->streams, s);
	return 1;
}

static int handle_frame(struct agent *a)
{
	_cleanup_(buffer_clear) struct buffer data = {};
	struct stream *s;
	struct frame f;
	int r;

	r = channel_receive(&f, &data);
	if (r < 0)
		return log_error_errno(r, "cannot read from the host: %m");

	if (f.type < FRAME_INPUT) {
		r = handle_request(a, &f, data.data);
		if (r <= 0)
			channel_send(r < 0 ? FRAME_FAILED : FRAME_DONE, f.id, -r, NULL, 0);
		return 0;
	}

	LL_SEARCH_SCALAR(a->streams, s, id, f.id);
	if (s && f.type == FRAME_INPUT)
		stream_add_input(s, data.data, data.size);
	else if (s && f.type == FRAME_SIGNAL)
		stream_signal(s, (int)f.arg);
	else if (s && f.type == FRAME_AWAIT)
		s->awaited = s->pid > 0;
	return 0;
}

static void reap_children(struct agent *a)
{
	struct signalfd_siginfo info;
	struct stream *s;
	int status;
	pid_t pid;

	if (read(a->children, &info, sizeof(info)) < 0)
		return;
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		LL_SEARCH_SCALAR(a->streams, s, pid, pid);
		if (s)
			stream_exited(s, status);
	}
}

/*
 * When an exact guest is idle, QEMU jumps to its next timer, so minutes would pass in it while
 * the host gets round to its next request. A short timer keeps the jumps small, except when the
 * host is only waiting.
 */
static const struct timespec *idle_timeout(const struct agent *a)
{
	static const struct timespec step = { .tv_nsec = 500 * NSEC_PER_USEC };
	const struct stream *s;

	LL_SEARCH_SCALAR(a->streams, s, awaited, true);
	return a->brake && !s ? &step : NULL;
}

static int run_once(struct agent *a)
{
	_cleanup_free_ struct pollfd *fds = NULL;
	struct stream *s, *next;
	size_t n;

	LL_COUNT(a->streams, s, n);
	fds = calloc(2 + 3 * n, sizeof(*fds));
	if (!fds)
		return log_oom();
	fds[0] = (struct pollfd){ a->port, POLLIN };
	fds[1] = (struct pollfd){ a->children, POLLIN };
	n = 2;
	for (s = a->streams; s; s = s->next, n += 3)
		stream_prepare_poll(s, fds + n);

	if (ppoll(fds, n, idle_timeout(a), NULL) < 0)
		return errno == EINTR ? 0 : log_error_errno(errno, "cannot poll: %m");

	n = 2;
	for (s = a->streams; s; s = s->next, n += 3)
		stream_dispatch(s, fds + n);
	if (fds[1].revents)
		reap_children(a);
	LL_FOREACH_SAFE(a->streams, s, next)
		if (stream_is_finished(s)) {
			LL_DELETE(a->streams, s);
			stream_free(s);
		}
	return fds[0].revents ? handle_frame(a) : 0;
}

int main(void)
{
	static struct agent a;
	sigset_t signals;

	if (getpid() != 1) {
		log_error("this is the init of test guests: use ./run vm");
		return EXIT_USAGE;
	}

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	a.children = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (a.children < 0) {
		log_error_errno(errno, "cannot watch children: %m");
		return EXIT_FAILURE;
	}
	sigaddset(&signals, SIGPIPE);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	a.port = channel_open();
	channel_send(FRAME_READY, 0, 0, NULL, 0);
	while (run_once(&a) >= 0)
		;
	return EXIT_FAILURE;
}
