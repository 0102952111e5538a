/* SPDX-License-Identifier: MIT */

#include <fcntl.h>
#include <grp.h>
#include <libgen.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <systemd/sd-daemon.h>

#include "common/log.h"
#include "daemon/service/listen.h"

#define SOCKET_GROUP "cgperf"

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* Removes a socket that a dead daemon left behind, and nothing else. */
static int make_way(const struct sockaddr_un *address)
{
	const char *path = address->sun_path;
	_cleanup_close_ int fd = -1;
	struct stat st;

	if (lstat(path, &st) < 0) {
		struct sockaddr_un copy = *address;

		(void)mkdir(dirname(copy.sun_path), 0755);
		return 0;
	}
	if (!S_ISSOCK(st.st_mode))
		return log_error_errno(EEXIST,
				       "%s exists and is no socket; choose another --socket", path);

	fd = new_socket();
	if (connect(fd, (const struct sockaddr *)address, sizeof(*address)) == 0 || errno == EAGAIN)
		return log_error_errno(EADDRINUSE,
				       "another cgperfd is listening on %s; use it, stop it, or "
				       "choose another --socket",
				       path);
	if (errno == ECONNREFUSED)
		(void)unlink(path);
	return 0;
}

/* Counters are a side channel, so only root and the group may connect. */
static int bind_privately(int fd, const struct sockaddr_un *address)
{
	const struct group *group = getgrnam(SOCKET_GROUP);
	mode_t saved = umask(0177);
	int r = bind(fd, (const struct sockaddr *)address, sizeof(*address));

	umask(saved);
	if (r < 0)
		return negative_errno(errno);

	if (group && (chown(address->sun_path, (uid_t)-1, group->gr_gid) < 0 ||
		      chmod(address->sun_path, 0660) < 0))
		log_warning_errno(errno, "cannot open %s to the group " SOCKET_GROUP ": %m",
				  address->sun_path);
	return 0;
}

static int adopt(struct listener *l, int n_fds)
{
	int fd = SD_LISTEN_FDS_START;

	if (n_fds != 1 || sd_is_socket_unix(fd, SOCK_STREAM, 1, NULL, 0) <= 0 ||
	    fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
		return log_error_errno(EINVAL,
				       "socket activation must pass one Unix stream socket");
	l->fd = fd;
	return 0;
}

int listener_open(struct listener *l, const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	_cleanup_close_ int fd = -1;
	int r = sd_listen_fds(true);

	if (r > 0)
		return adopt(l, r);

	if (path[0] == '\0' || strlen(path) >= sizeof(address.sun_path))
		return log_error_errno(EINVAL, "a socket's path must have 1 to %zu bytes",
				       sizeof(address.sun_path) - 1);
	memcpy(address.sun_path, path, strlen(path));

	r = make_way(&address);
	if (r < 0)
		return r;

	fd = new_socket();
	r = fd < 0 ? negative_errno(errno) : bind_privately(fd, &address);
	if (r >= 0 && listen(fd, SOMAXCONN) < 0)
		r = negative_errno(errno);
	if (r < 0)
		return log_error_errno(r, "cannot listen on %s: %m; choose another --socket", path);

	l->path = strdup(path);
	if (!l->path)
		return log_oom();
	l->fd = TAKE_FD(fd);
	return 0;
}

void listener_close(struct listener *l)
{
	if (l->path)
		(void)unlink(l->path);
	if (l->fd > 0)
		close(l->fd);
	free(l->path);
	*l = (struct listener){ 0 };
}
