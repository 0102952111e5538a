/* SPDX-License-Identifier: MIT */

#include <fcntl.h>
#include <sys/stat.h>

#include "common/escape.h"
#include "daemon/naming/lookup.h"
#include "daemon/naming/namer.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/world.h"

/* No descriptor has such a number, so nothing can be reached through it. */
#define FIRST_ROOT_FD 1000000000

uint64_t world_next_id;

static struct tracker *worlds[2];
static uid_t owners[1 << 16]; /* By id. */

__typeof__(fstatat64) __real_fstatat64; /* NOLINT(bugprone-reserved-identifier) */

WRAP(int, fstatat64, int fd, const char *path, struct stat64 *st, int flags)
{
	_cleanup_(buffer_clear) struct buffer escaped = { 0 };
	const struct cgroup *cgroup;

	if (fd < FIRST_ROOT_FD)
		return __real_fstatat64(fd, path, st, flags);

	buffer_putc(&escaped, '/');
	name_escape(&escaped, path);
	cgroup = tree_find_path(worlds[fd - FIRST_ROOT_FD]->tree, escaped.data);
	if (!cgroup || cgroup->removed) {
		errno = ENOENT;
		return -1;
	}
	*st = (struct stat64){ .st_ino = cgroup->id, .st_uid = owners[cgroup->id] };
	return 0;
}

/* No thread starts, and no answer comes. */
WRAP(int, lookup_start, struct lookups *all, const struct question *question,
     lookup_handler handler, void *userdata, struct lookup **ret)
{
	*ret = NULL;
	return 0;
}

static void on_added(struct cgroup *cgroup, void *userdata)
{
	struct tracker *t = userdata;

	namer_add(t->namer, cgroup);
	check(cgroup->identity);
}

static void on_expired(struct cgroup *cgroup, void *userdata)
{
	namer_forget(cgroup);
}

void world_init(struct tracker *t, sd_event *loop)
{
	int number = worlds[0] != NULL;

	check(!worlds[number]);
	worlds[number] = t;
	*t = (struct tracker){ .root_fd = FIRST_ROOT_FD + number, .root = WORLD_MOUNT_POINT };
	check(tree_new(&t->tree) == 0);
	check(namer_new(loop, t->tree, t->root_fd, &(struct container_roots){ 0 }, &t->namer) == 0);
	t->tree->observer =
		(struct tree_observer){ .added = on_added, .expired = on_expired, .userdata = t };
	world_next_id = ROOT_CGROUP_ID + 1;
}

void world_clear(struct tracker *t)
{
	tree_free(t->tree);
	namer_free(t->namer);
	worlds[t->root_fd - FIRST_ROOT_FD] = NULL;
}

struct cgroup *world_mkdir(struct tracker *t, const char *path, uid_t owner)
{
	_cleanup_(buffer_clear) struct buffer escaped = { 0 };
	_cleanup_free_ char *copy = strdup(path);
	struct cgroup *cgroup = t->tree->root;

	for (char *name, *rest = copy; (name = strsep(&rest, "/"));) {
		struct cgroup_birth birth = { world_next_id, cgroup, owners[cgroup->id], name };

		if (streq(name, "") || streq(name, ".") || streq(name, ".."))
			continue;

		buffer_putc(&escaped, '/');
		name_escape(&escaped, name);
		cgroup = tree_find_path(t->tree, escaped.data);
		if (cgroup && !cgroup->removed)
			continue;

		check(world_next_id < ARRAY_SIZE(owners));
		owners[world_next_id++] = birth.creator;
		check(tree_add(t->tree, &birth, 0, &cgroup) == 0);
	}
	if (cgroup->parent && owner != WORLD_SAME_OWNER)
		owners[cgroup->id] = owner;
	return cgroup;
}
