/* SPDX-License-Identifier: MIT */

/*
 * Finds the cgroups that are delegated to users, without looking at every directory each time.
 *
 * The first listing for a user looks at every cgroup, and puts an inotify watch on each directory
 * that has subdirectories. Later ones look only at the cgroups that are new or have had a chown.
 * Events are read when a listing needs them, so a machine without such users pays nothing.
 */

#include <fcntl.h>
#include <limits.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <utlist.h>

#include "common/escape.h"
#include "daemon/query/delegations.h"

#define POLL_INTERVAL_NS NSEC_PER_SEC

/* The value in each of the maps. */
struct mark {
	struct cgroup *cgroup;
	uint64_t due_ns; /* Only of an unsure one. */
};

void delegations_clear(struct delegations *d)
{
	if (d->updated_ns > 0)
		closep(&d->inotify_fd);
	map_clear(&d->delegated, NULL);
	map_clear(&d->unsure, NULL);
	map_clear(&d->watches, NULL);
	*d = (struct delegations){ d->mirror };
}

/* Nobody owns a removed cgroup: it may have changed hands since it was last looked at. */
static bool can_be_owned(const struct cgroup *cgroup)
{
	const struct cgroup *above = cgroup->parent;

	for (unsigned depth = 1; above && depth <= MAX_DELEGATION_DEPTH; depth++)
		above = above->parent;
	return !above && cgroup->parent && cgroup->tracked && !cgroup->removed;
}

static uid_t stat_uid(const struct delegations *d, const struct cgroup *cgroup)
{
	_cleanup_(buffer_clear) struct buffer path = { 0 };
	struct stat st;

	name_unescape(&path, cgroup->path + 1);
	if (path.failed || fstatat(d->mirror->root_fd, path.data, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	return st.st_ino == cgroup->id ? st.st_uid : 0;
}

uid_t delegations_get_uid(struct delegations *d, struct cgroup *cgroup, uint64_t not_before_ns)
{
	if (!can_be_owned(cgroup))
		return 0;

	if (cgroup->owner_ns < not_before_ns) {
		cgroup->owner_ns = now_ns();
		cgroup->owner = stat_uid(d, cgroup);
	}
	return cgroup->owner;
}

/* Without memory, the next update starts afresh. */
static void *put(struct delegations *d, struct map *map, uint64_t key, struct cgroup *cgroup)
{
	struct mark *value = map_get(map, KEY(key), sizeof(*value));

	if (value)
		*value = (struct mark){ cgroup };
	d->in_step &= value != NULL;
	return value;
}

static void drop(struct map *map, uint64_t key)
{
	map_remove(map, map_find(map, KEY(key)));
}

void delegations_add(struct delegations *d, struct cgroup *cgroup)
{
	if (d->in_step && can_be_owned(cgroup))
		put(d, &d->unsure, cgroup->id, cgroup);
}

/* A user could fill the queue with events from their directory, so there a watch ends with one. */
static void watch(struct delegations *d, struct cgroup *directory, uid_t uid)
{
	_cleanup_(buffer_clear) struct buffer path = { 0 };
	int wd;

	buffer_puts(&path, d->mirror->root);
	name_unescape(&path, directory->path);
	if (path.failed)
		return;

	wd = inotify_add_watch(d->inotify_fd, path.data, IN_ATTRIB | (uid != 0 ? IN_ONESHOT : 0));
	if (wd > 0 && put(d, &d->watches, (uint64_t)wd, directory))
		directory->watch = wd;
}

static void unwatch(struct delegations *d, struct cgroup *directory)
{
	if (directory->watch == 0)
		return;
	(void)inotify_rm_watch(d->inotify_fd, directory->watch);
	drop(&d->watches, (uint64_t)directory->watch);
	directory->watch = 0;
}

void delegations_remove(struct delegations *d, struct cgroup *cgroup)
{
	unwatch(d, cgroup);
	drop(&d->unsure, cgroup->id);
	drop(&d->delegated, cgroup->id);
}

/*
 * A new owner also changes the kind of watch, and whether the children count as delegated. If the
 * cgroup has no watch, its children are unsure already.
 */
static void doubt(struct delegations *d, struct cgroup *cgroup)
{
	struct cgroup *child;

	delegations_add(d, cgroup);
	if (cgroup->watch != 0)
		DL_FOREACH(cgroup->children, child)
			delegations_add(d, child);
	unwatch(d, cgroup);
}

static void take_event(struct delegations *d, const struct inotify_event *event)
{
	_cleanup_(buffer_clear) struct buffer path = { 0 };
	struct cgroup **directory = map_find(&d->watches, KEY((uint64_t){ (uint64_t)event->wd }));
	struct cgroup *child;

	d->in_step &= !(event->mask & IN_Q_OVERFLOW);
	if (directory && (event->mask & IN_IGNORED))
		doubt(d, *directory);
	if (!directory || !(event->mask & IN_ISDIR) || event->len == 0)
		return;

	buffer_puts(&path, (*directory)->parent ? (*directory)->path : "");
	buffer_putc(&path, '/');
	name_escape(&path, event->name);
	d->in_step &= !path.failed;
	child = path.failed ? NULL : tree_find_path(d->mirror->tree, path.data);
	if (child)
		doubt(d, child);
}

/* Reads only what is queued already, however fast more comes. */
static void read_events(struct delegations *d)
{
	_Alignas(struct inotify_event) char events[2 * PATH_MAX];
	int left = 0;

	(void)ioctl(d->inotify_fd, FIONREAD, &left);
	for (ssize_t size; left > 0 && d->in_step; left -= (int)size) {
		size = read(d->inotify_fd, events, sizeof(events));
		d->in_step = size > 0;

		for (ssize_t offset = 0; offset < size;) {
			const struct inotify_event *event = (const void *)(events + offset);

			take_event(d, event);
			offset += (ssize_t)(sizeof(*event) + event->len);
		}
	}
}

static void start_afresh(struct delegations *d)
{
	delegations_clear(d);
	d->in_step = true;

	/* If this fails then so does each watch, and every cgroup is polled. */
	d->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	SUBTREE_FOREACH(cgroup, d->mirror->tree->root) {
		cgroup->watch = 0;
		delegations_add(d, cgroup);
	}
}

/* Notes whether a cgroup is delegated, having tried to make sure that its next chown is noticed. */
static void review(struct delegations *d, struct cgroup *cgroup)
{
	uid_t uid, parents_uid = delegations_get_uid(d, cgroup->parent, d->updated_ns);

	if (cgroup->parent->watch == 0)
		watch(d, cgroup->parent, parents_uid);

	uid = delegations_get_uid(d, cgroup, UINT64_MAX);
	if (uid != 0 && uid != parents_uid)
		put(d, &d->delegated, cgroup->id, cgroup);
	else
		drop(&d->delegated, cgroup->id);
}

int delegations_update(struct delegations *d, uint64_t not_before_ns)
{
	if (d->in_step && d->updated_ns > not_before_ns)
		return 0;

	if (d->in_step)
		read_events(d);
	if (!d->in_step)
		start_afresh(d);
	d->updated_ns = now_ns();

	for (struct mark *next, *unsure = map_next(&d->unsure, NULL); unsure; unsure = next) {
		next = map_next(&d->unsure, unsure);
		if (unsure->due_ns > d->updated_ns)
			continue;

		review(d, unsure->cgroup);
		unsure->due_ns = d->updated_ns + POLL_INTERVAL_NS;
		if (unsure->cgroup->parent->watch != 0)
			map_remove(&d->unsure, unsure);
	}
	return d->in_step ? 0 : -ENOMEM;
}
