/* SPDX-License-Identifier: MIT */

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <systemd/sd-daemon.h>

#include "cli/stat/scope.h"
#include "cli/stat/systemd.h"
#include "common/log.h"

/* A process that is exiting keeps its cgroup busy for a moment, and cannot be moved. */
#define REMOVE_TIMEOUT_NS (5 * NSEC_PER_SEC)
#define REMOVE_RETRY_US 2000

DEFINE_CLEANUP(DIR *, closedir)

/* NULL, with errno set, on failure. */
static char *cgroup_of(pid_t pid)
{
	_cleanup_fclose_ FILE *file = NULL;
	_cleanup_free_ char *line = NULL;
	char name[64];
	size_t size = 0;

	snprintf(name, sizeof(name), "/proc/%d/cgroup", pid);
	file = fopen(name, "re");
	if (!file)
		return NULL;

	while (getline(&line, &size, file) > 0) {
		const char *path = startswith(line, "0::");

		if (path)
			return strndup(path, strcspn(path, "\n"));
	}
	errno = ENOMEDIUM;
	return NULL;
}

static int move_process(int directory, pid_t pid)
{
	_cleanup_close_ int fd = openat(directory, "cgroup.procs", O_WRONLY | O_CLOEXEC);

	return fd < 0 || dprintf(fd, "%d\n", pid) < 0 ? negative_errno(errno) : 0;
}

static int make_directory(struct scope *scope, pid_t pid, const char *cgroup_root)
{
	_cleanup_free_ char *own = NULL, *directory = NULL;
	_cleanup_close_ int fd = -1;
	struct statfs fs;
	int r;

	if (statfs(cgroup_root, &fs) < 0 || fs.f_type != CGROUP2_SUPER_MAGIC)
		return -ENOMEDIUM;

	own = cgroup_of(pid);
	if (!own)
		return negative_errno(errno);
	if (asprintf(&directory, "%s%s/%s", cgroup_root, own[1] ? own : "", scope->name) < 0) {
		directory = NULL;
		return -ENOMEM;
	}

	if (mkdir(directory, 0755) < 0)
		return negative_errno(errno);
	scope->directory = TAKE_PTR(directory);

	fd = open(scope->directory, O_DIRECTORY | O_CLOEXEC);
	r = fd < 0 ? negative_errno(errno) : move_process(fd, pid);
	if (r < 0)
		return r;

	scope->path = cgroup_of(pid);
	return scope->path ? 0 : negative_errno(errno);
}

static int ask_systemd(struct scope *scope, pid_t pid, char **ret_message)
{
	_cleanup_free_ char *path = NULL;
	int r = systemd_start_scope(scope->name, pid, ret_message);

	if (r < 0)
		return r;

	path = cgroup_of(pid);
	if (!path || !endswith(path, scope->name))
		return fail_with(ret_message, ENOMEDIUM, "it does not manage cgroup2");

	scope->path = TAKE_PTR(path);
	return 0;
}

int scope_create(struct scope *scope, pid_t pid, const char *cgroup_root)
{
	_cleanup_free_ char *refusal = NULL;
	bool systemd = sd_booted() > 0;
	int r;

	/* The daemon remembers removed cgroups by their paths, and process ids come round again. */
	snprintf(scope->name, sizeof(scope->name), "cgperf-stat-%d-%" PRIx64 "%s", pid,
		 now_ns() / NSEC_PER_MSEC, systemd ? ".scope" : "");

	if (systemd && ask_systemd(scope, pid, &refusal) == 0)
		return 0;

	r = make_directory(scope, pid, cgroup_root);
	if (r == 0)
		return 0;
	return log_error_errno(
		r, "cannot make a cgroup for the command under %s: %s%s%s%s; %s", cgroup_root,
		r == -ENOMEDIUM ? "cgroup2 is not mounted there" : strerror(-r),
		refusal ? " (nor can systemd: " : "", refusal ?: "", refusal ? ")" : "",
		r == -EACCES || r == -EPERM ? "run as root, or count an existing cgroup with -G"
					    : "count an existing cgroup with -G");
}

static void move_everyone(int from, int to)
{
	_cleanup_close_ int fd = openat(from, "cgroup.procs", O_RDONLY | O_CLOEXEC);
	_cleanup_fclose_ FILE *procs = fd < 0 ? NULL : fdopen(fd, "r");
	char line[32];

	if (!procs)
		return;
	fd = -1;

	while (fgets(line, sizeof(line), procs)) {
		pid_t pid = (pid_t)strtol(line, NULL, 10);

		/* 0 is a process in another namespace, but writing it would move this one. */
		if (pid > 0)
			move_process(to, pid);
	}
}

/* Removes a cgroup and those that COMMAND made in it, moving their processes to the refuge. */
static int remove_tree(int parent, const char *name, int refuge)
{
	_cleanup_(closedirp) DIR *dir = NULL;
	_cleanup_close_ int fd = -1;

	if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
		return 0;

	fd = openat(parent, name, O_DIRECTORY | O_CLOEXEC);
	dir = fd < 0 ? NULL : fdopendir(fd);
	if (!dir)
		return negative_errno(errno);
	fd = -1;

	for (const struct dirent *entry; (entry = readdir(dir));)
		if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") &&
		    !streq(entry->d_name, ".."))
			remove_tree(dirfd(dir), entry->d_name, refuge);

	move_everyone(dirfd(dir), refuge);
	return unlinkat(parent, name, AT_REMOVEDIR) < 0 ? negative_errno(errno) : 0;
}

static int remove_directory(const struct scope *scope)
{
	size_t length = strlen(scope->directory) - strlen(scope->name);
	_cleanup_free_ char *above = strndup(scope->directory, length);
	_cleanup_close_ int parent = above ? open(above, O_DIRECTORY | O_CLOEXEC) : -1;
	uint64_t deadline = now_ns() + REMOVE_TIMEOUT_NS;
	int r;

	if (parent < 0)
		return negative_errno(errno);

	while ((r = remove_tree(parent, scope->name, parent)) == -EBUSY && now_ns() < deadline)
		usleep(REMOVE_RETRY_US);
	return r;
}

void scope_clear(struct scope *scope)
{
	int r = scope->directory ? remove_directory(scope) : 0;

	if (r < 0)
		log_warning_errno(r, "cannot remove %s: %m; use rmdir once it is empty",
				  scope->directory);
	free(scope->directory);
	free(scope->path);
	*scope = (struct scope){ 0 };
}
