/* SPDX-License-Identifier: MIT */

#include <fcntl.h>
#include <sys/stat.h>

#include "common/escape.h"
#include "daemon/naming/lookup.h"
#include "daemon/naming/namer.h"
#include "daemon/observer.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/world.h"

/* No descriptor has such a number, so nothing can be reached through it. */
#define FIRST_ROOT_FD 1000000000

uint64_t world_next_id;

static struct manager *worlds[2];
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

void world_init(struct manager *m, sd_event *loop)
{
	int number = worlds[0] != NULL;

	check(!worlds[number]);
	worlds[number] = m;
	*m = (struct manager){ .loop = loop,
			       .mirror.root_fd = FIRST_ROOT_FD + number,
			       .mirror.root = WORLD_MOUNT_POINT,
			       .state = { .file.fd = -1, .records.failed = true } };
	check(tree_new(&m->tree) == 0);
	check(namer_new(loop, m->tree, m->mirror.root_fd, &(struct container_roots){ 0 },
			&m->namer) == 0);
	m->mirror.tree = m->tree;
	observe_tree(m);
	world_next_id = ROOT_CGROUP_ID + 1;
}

void world_clear(struct manager *m)
{
	delegations_clear(&m->service.delegations);
	tree_free(m->tree);
	namer_free(m->namer);
	worlds[m->mirror.root_fd - FIRST_ROOT_FD] = NULL;
}

struct cgroup *world_mkdir(struct manager *m, const char *path, uid_t owner)
{
	_cleanup_(buffer_clear) struct buffer escaped = { 0 };
	_cleanup_free_ char *copy = strdup(path);
	struct cgroup *cgroup = m->tree->root;

	for (char *name, *rest = copy; (name = strsep(&rest, "/"));) {
		struct cgroup_birth birth = { world_next_id, cgroup, owners[cgroup->id], name };

		if (streq(name, "") || streq(name, ".") || streq(name, ".."))
			continue;

		buffer_putc(&escaped, '/');
		name_escape(&escaped, name);
		cgroup = tree_find_path(m->tree, escaped.data);
		if (cgroup && !cgroup->removed)
			continue;

		check(world_next_id < ARRAY_SIZE(owners));
		owners[world_next_id++] = birth.creator;
		check(tree_add(m->tree, &birth, 0, &cgroup) == 0);
	}
	if (cgroup->parent && owner != WORLD_SAME_OWNER)
		owners[cgroup->id] = owner;
	check(cgroup->identity);
	return cgroup;
}
