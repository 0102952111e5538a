/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Finds the hierarchy that has the perf_event controller, and makes a temporary cgroup in it. */

#include "kernel/lab/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <sched.h>
#include <sys/file.h>

#include "common/cgroup-util.h"
#include "common/log.h"
#include "kernel/lab/perf.h"

#define PREFIX "cgperf-check-"

DEFINE_CLEANUP(DIR *, closedir)
DEFINE_CLEANUP(FILE *, endmntent)

/* The controller belongs to cgroup2 unless a v1 hierarchy has taken it. */
static bool find_mount(char ret[static PATH_MAX], bool *ret_v1)
{
	_cleanup_(endmntentp) FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *entry;

	ret[0] = '\0';
	*ret_v1 = false;
	while (mounts && !*ret_v1 && (entry = getmntent(mounts))) {
		*ret_v1 = streq(entry->mnt_type, "cgroup") && hasmntopt(entry, "perf_event");
		if (*ret_v1 || (streq(entry->mnt_type, "cgroup2") && !ret[0]))
			snprintf(ret, PATH_MAX, "%s", entry->mnt_dir);
	}
	return ret[0];
}

/* The caller's directory. NULL in the root, or if the mount lacks it, as in some containers. */
static char *own_cgroup(const char *mount, bool v1)
{
	_cleanup_free_ char *path = NULL, *directory = NULL;

	if (cg_path_of(0, v1 ? "perf_event" : NULL, &path) < 0 || streq(path, "/") ||
	    startswith(path, "/.."))
		return NULL;
	directory = str_printf("%s%s", mount, path);
	return directory && access(directory, F_OK) == 0 ? TAKE_PTR(directory) : NULL;
}

/* A scratch cgroup is locked while in use. One that is not locked was left behind by a SIGKILL. */
static void remove_abandoned(const char *parent)
{
	_cleanup_(closedirp) DIR *directory = opendir(parent);
	const struct dirent *entry;

	while (directory && (entry = readdir(directory))) {
		_cleanup_free_ char *path = str_printf("%s/%s", parent, entry->d_name);
		_cleanup_close_ int fd = -1;

		if (!path || !startswith(entry->d_name, PREFIX) ||
		    strlen(entry->d_name) != strlen(PREFIX "XXXXXX"))
			continue;
		fd = openat(dirfd(directory), entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
			(void)cg_remove_tree(path, -1, 0);
	}
}

/*
 * The kernel hands perf_event down to cgroup2's cgroups only when some controller is first enabled
 * at the top. A service manager has done that long ago. Elsewhere, enable one and disable it again.
 */
static void awaken_controller(const char *mount, int cgroup)
{
	struct perf_target target = { .pid = cgroup, .cpu = sched_getcpu(), .is_cgroup = true };
	_cleanup_close_ int probe = event_try(target, EVENT_DISABLED, -1);
	_cleanup_close_ int top = -1, available = -1, enabled = -1;
	char names[256] = "", byte;
	const char *name;

	if (probe != -ENOENT)
		return;

	top = open(mount, O_PATH | O_CLOEXEC);
	available = openat(top, "cgroup.controllers", O_RDONLY | O_CLOEXEC);
	enabled = openat(top, "cgroup.subtree_control", O_RDWR | O_CLOEXEC);
	if (available < 0 || enabled < 0 || read(enabled, &byte, 1) != 0 ||
	    read(available, names, sizeof(names) - 1) <= 0)
		return;

	/* Of them all, pids changes the least. */
	name = strstr(names, "pids") ? "pids" : names;
	names[strcspn(names, " \n")] = '\0';
	if (dprintf(enabled, "+%s", name) > 0)
		dprintf(enabled, "-%s", name);
}

void scratch_create(struct scratch *ret)
{
	_cleanup_free_ char *own = NULL, *path = NULL;
	char mount[PATH_MAX];
	const char *parent;
	bool v1;

	*ret = (struct scratch){ .fd = -1 };
	if (!find_mount(mount, &v1)) {
		set_message(&ret->error, 0, "no cgroup2 file system is mounted");
		return;
	}
	own = own_cgroup(mount, v1);
	parent = own ?: mount;
	remove_abandoned(parent);

	path = str_printf("%s/" PREFIX "XXXXXX", parent);
	if (!path)
		return;
	if (!mkdtemp(path)) {
		set_message(&ret->error, errno, "cannot create a cgroup in %s: %m%s", parent,
			    errno == EACCES ? " (run as root)" : "");
		return;
	}

	ret->path = TAKE_PTR(path);
	ret->fd = open(ret->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (ret->fd < 0) {
		set_message(&ret->error, errno, "cannot open %s: %m", ret->path);
		return;
	}
	flock(ret->fd, LOCK_EX);
	if (!v1)
		awaken_controller(mount, ret->fd);
}

void scratch_remove(struct scratch *scratch)
{
	int r = scratch->path ? cg_remove_tree(scratch->path, -1, 5 * NSEC_PER_SEC) : 0;

	if (r < 0)
		log_warning_errno(r, "cannot remove the cgroup %s: %m", scratch->path);

	closep(&scratch->fd);
	free(TAKE_PTR(scratch->path));
	free(TAKE_PTR(scratch->error));
}
