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

static struct id_entry *table_find(struct id_entry *table, uint64_t key)
{
	struct id_entry *entry;

	HASH_FIND(hh, table, &key, sizeof(key), entry);
	return entry;
}

static int table_put(struct id_entry **table, uint64_t key, uint64_t id)
{
	struct id_entry *entry;

	if (table_find(*table, key))
		return 0;

	entry = malloc(sizeof(*entry));
	if (!entry)
		return -ENOMEM;
	*entry = (struct id_entry){ key, id };
	HASH_ADD(hh, *table, key, sizeof(key), entry);
	if (HASH_WAS_ADDED(hh, entry))
		return 0;
	free(entry);
	return -ENOMEM;
}

static void table_remove(struct id_entry **table, struct id_entry *entry)
{
	HASH_DELETE(hh, *table, entry);
	free(entry);
}

static void table_clear(struct id_entry **table)
{
	struct id_entry *entry = *table, *next;

	HASH_CLEAR(hh, *table);
	for (; entry; entry = next) {
		next = entry->hh.next;
		free(entry);
	}
}

void delegations_clear(struct delegations *d)
{
	if (d->updated_ns > 0)
		closep(&d->inotify_fd);
	table_clear(&d->delegated);
	table_clear(&d->watches);
	table_clear(&d->changed);
	table_clear(&d->polled);
}

static struct cgroup *find_live(const struct delegations *d, uint64_t id)
{
	struct cgroup *cgroup = tree_find(d->tree, id);

	return cgroup && !cgroup->removed ? cgroup : NULL;
}

/* Nobody owns a removed cgroup: it may have changed hands since it was last looked at. */
static bool can_be_owned(const struct cgroup *cgroup)
{
	const struct cgroup *above = cgroup;

	for (unsigned depth = 0; above && depth <= MAX_DELEGATION_DEPTH; depth++)
		above = above->parent;
	return !above && cgroup->parent && cgroup->tracked && !cgroup->removed;
}

static uid_t stat_uid(const struct delegations *d, const struct cgroup *cgroup)
{
	_cleanup_(buffer_clear) struct buffer path = { 0 };
	struct stat st;

	name_unescape(&path, cgroup->path + 1);
	if (path.failed || fstatat(d->root_fd, path.data, &st, AT_SYMLINK_NOFOLLOW) < 0)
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

/*
 * In a user's directory the user could fill the queue with events, so there a watch ends with its
 * first one.
 */
static int watch(struct delegations *d, const struct cgroup *directory, uid_t uid)
{
	_cleanup_(buffer_clear) struct buffer path = { 0 };
	int wd;

	if (directory->id == d->just_watched)
		return 0;

	buffer_puts(&path, d->mount_point);
	name_unescape(&path, directory->path);
	if (path.failed)
		return -ENOMEM;

	wd = inotify_add_watch(d->inotify_fd, path.data, IN_ATTRIB | (uid != 0 ? IN_ONESHOT : 0));
	if (wd < 0 || table_put(&d->watches, (uint64_t)wd, directory->id) < 0)
		return -ENOSPC;
	d->just_watched = directory->id;
	return 0;
}

/* Notes whether a cgroup is delegated, having made sure that its next chown will be noticed. */
static int review(struct delegations *d, struct cgroup *cgroup, uint64_t start_ns)
{
	struct id_entry *known = table_find(d->delegated, cgroup->id);
	uid_t uid, parents_uid;

	if (cgroup->pending && !cgroup->removed)
		return table_put(&d->polled, cgroup->id, cgroup->id);
	if (!can_be_owned(cgroup))
		return 0;

	parents_uid = delegations_get_uid(d, cgroup->parent, start_ns);
	if (watch(d, cgroup->parent, parents_uid) < 0 &&
	    table_put(&d->polled, cgroup->id, cgroup->id) < 0)
		return -ENOMEM;

	uid = delegations_get_uid(d, cgroup, UINT64_MAX);
	if (uid != 0 && uid != parents_uid)
		return table_put(&d->delegated, cgroup->id, cgroup->id);
	if (known)
		table_remove(&d->delegated, known);
	return 0;
}

/* Whether a cgroup counts as delegated also depends on who owns its parent. */
static int review_family(struct delegations *d, struct cgroup *cgroup, uint64_t start_ns)
{
	struct cgroup *child;

	DL_FOREACH(cgroup->children, child)
		if (review(d, child, start_ns) < 0)
			return -ENOMEM;
	return review(d, cgroup, start_ns);
}

static int note_event(struct delegations *d, const struct inotify_event *event)
{
	_cleanup_(buffer_clear) struct buffer path = { 0 };
	struct id_entry *entry = table_find(d->watches, (uint64_t)event->wd);
	struct cgroup *cgroup = entry ? find_live(d, entry->id) : NULL;

	if (event->mask & IN_Q_OVERFLOW)
		SUBTREE_FOREACH(any, d->tree->root)
			any->owner_watched = false;
	if (!cgroup)
		return 0;

	if (event->mask & IN_IGNORED) {
		table_remove(&d->watches, entry);
	} else if ((event->mask & IN_ISDIR) && event->len > 0) {
		buffer_puts(&path, cgroup->parent ? cgroup->path : "");
		buffer_putc(&path, '/');
		name_escape(&path, event->name);
		if (path.failed)
			return -ENOMEM;
		cgroup = tree_find_path(d->tree, path.data);
	} else {
		return 0;
	}
	return cgroup ? table_put(&d->changed, cgroup->id, cgroup->id) : 0;
}

/* Reads only what is queued already, however fast more comes. */
static int read_events(struct delegations *d)
{
	_Alignas(struct inotify_event) char events[2 * PATH_MAX];
	int left = 0;

	(void)ioctl(d->inotify_fd, FIONREAD, &left);
	for (ssize_t size; left > 0; left -= (int)size) {
		size = read(d->inotify_fd, events, sizeof(events));
		if (size < 0)
			return -errno;

		for (const char *p = events; p < events + size;) {
			const struct inotify_event *event = (const void *)p;

			if (note_event(d, event) < 0)
				return -ENOMEM;
			p += sizeof(*event) + event->len;
		}
	}
	return 0;
}

/* The table of ids keeps the order of insertion, so the new cgroups are at its end. */
static int review_new(struct delegations *d, uint64_t start_ns)
{
	UT_hash_table *table = d->tree->by_id->by_id.tbl;
	struct cgroup *first = NULL;

	for (struct cgroup *c = ELMT_FROM_HH(table, table->tail); c && !c->owner_watched;
	     c = c->by_id.prev)
		first = c;

	for (struct cgroup *c = first; c; c = c->by_id.next) {
		if (review(d, c, start_ns) < 0)
			return -ENOMEM;
		c->owner_watched = true;
	}
	return 0;
}

/* The kernel keeps the watch of a removed cgroup, and with it the inode. */
static void drop_dead_watches(struct delegations *d)
{
	struct id_entry *entry, *next;

	HASH_ITER(hh, d->watches, entry, next)
		if (!find_live(d, entry->id)) {
			(void)inotify_rm_watch(d->inotify_fd, (int)entry->key);
			table_remove(&d->watches, entry);
		}
	d->max_watches = 2 * (size_t)HASH_COUNT(d->watches);
}

int delegations_update(struct delegations *d, uint64_t not_before_ns)
{
	uint64_t start_ns = now_ns();
	struct id_entry *entry, *next;
	int r;

	if (d->updated_ns > not_before_ns)
		return 0;

	/* If this fails then so does each watch, and every cgroup is polled. */
	if (d->updated_ns == 0)
		d->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	d->updated_ns = start_ns;
	d->just_watched = 0;

	if (!d->changed && start_ns >= d->next_poll_ns) {
		d->changed = TAKE_PTR(d->polled);
		d->next_poll_ns = start_ns + POLL_INTERVAL_NS;
	}
	r = read_events(d);
	if (r < 0)
		return r;

	HASH_ITER(hh, d->changed, entry, next) {
		struct cgroup *cgroup = find_live(d, entry->id);

		if (cgroup && review_family(d, cgroup, start_ns) < 0)
			return -ENOMEM;
		table_remove(&d->changed, entry);
	}

	HASH_ITER(hh, d->delegated, entry, next)
		if (!find_live(d, entry->id))
			table_remove(&d->delegated, entry);
	if (HASH_COUNT(d->watches) > d->max_watches)
		drop_dead_watches(d);
	return review_new(d, start_ns);
}
