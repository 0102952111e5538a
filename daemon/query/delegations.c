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

void owners_clear(struct owners *o)
{
	if (o->started)
		closep(&o->inotify_fd);
	table_clear(&o->delegated);
	table_clear(&o->watches);
	table_clear(&o->changed);
	table_clear(&o->polled);
}

static struct cgroup *find_live(const struct owners *o, uint64_t id)
{
	struct cgroup *cgroup = tree_find(o->tree, id);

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

static uid_t stat_owner(const struct owners *o, const struct cgroup *cgroup)
{
	_cleanup_(buffer_clear) struct buffer path = { 0 };
	struct stat st;

	name_unescape(&path, cgroup->path + 1);
	if (path.failed || fstatat(o->root_fd, path.data, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	return st.st_ino == cgroup->id ? st.st_uid : 0;
}

uid_t owners_get(struct owners *o, struct cgroup *cgroup, uint64_t not_before_ns)
{
	if (!can_be_owned(cgroup))
		return 0;

	if (cgroup->owner_ns < not_before_ns) {
		cgroup->owner_ns = now_ns();
		cgroup->owner = stat_owner(o, cgroup);
	}
	return cgroup->owner;
}

/*
 * In a user's directory the user could fill the queue with events, so there a watch ends with its
 * first one.
 */
static int watch(struct owners *o, const struct cgroup *directory, uid_t owner)
{
	_cleanup_(buffer_clear) struct buffer path = { 0 };
	int wd;

	if (directory->id == o->just_watched)
		return 0;

	buffer_puts(&path, o->mount_point);
	name_unescape(&path, directory->path);
	if (path.failed)
		return -ENOMEM;

	wd = inotify_add_watch(o->inotify_fd, path.data, IN_ATTRIB | (owner != 0 ? IN_ONESHOT : 0));
	if (wd < 0 || table_put(&o->watches, (uint64_t)wd, directory->id) < 0)
		return -ENOSPC;
	o->just_watched = directory->id;
	return 0;
}

/* Notes whether a cgroup is delegated, having made sure that its next chown will be noticed. */
static int review(struct owners *o, struct cgroup *cgroup, uint64_t start_ns)
{
	struct id_entry *known = table_find(o->delegated, cgroup->id);
	uid_t owner, parents_owner;

	if (cgroup->pending && !cgroup->removed)
		return table_put(&o->polled, cgroup->id, cgroup->id);
	if (!can_be_owned(cgroup))
		return 0;

	parents_owner = owners_get(o, cgroup->parent, start_ns);
	if (watch(o, cgroup->parent, parents_owner) < 0 &&
	    table_put(&o->polled, cgroup->id, cgroup->id) < 0)
		return -ENOMEM;

	owner = owners_get(o, cgroup, UINT64_MAX);
	if (owner != 0 && owner != parents_owner)
		return table_put(&o->delegated, cgroup->id, cgroup->id);
	if (known)
		table_remove(&o->delegated, known);
	return 0;
}

/* Whether a cgroup counts as delegated also depends on who owns its parent. */
static int review_family(struct owners *o, struct cgroup *cgroup, uint64_t start_ns)
{
	struct cgroup *child;

	DL_FOREACH(cgroup->children, child)
		if (review(o, child, start_ns) < 0)
			return -ENOMEM;
	return review(o, cgroup, start_ns);
}

static int note_event(struct owners *o, const struct inotify_event *event)
{
	_cleanup_(buffer_clear) struct buffer path = { 0 };
	struct id_entry *entry = table_find(o->watches, (uint64_t)event->wd);
	struct cgroup *cgroup = entry ? find_live(o, entry->id) : NULL;

	if (event->mask & IN_Q_OVERFLOW)
		SUBTREE_FOREACH(any, o->tree->root)
			any->owner_watched = false;
	if (!cgroup)
		return 0;

	if (event->mask & IN_IGNORED) {
		table_remove(&o->watches, entry);
	} else if ((event->mask & IN_ISDIR) && event->len > 0) {
		buffer_puts(&path, cgroup->parent ? cgroup->path : "");
		buffer_putc(&path, '/');
		name_escape(&path, event->name);
		if (path.failed)
			return -ENOMEM;
		cgroup = tree_find_path(o->tree, path.data);
	} else {
		return 0;
	}
	return cgroup ? table_put(&o->changed, cgroup->id, cgroup->id) : 0;
}

/* Reads only what is queued already, however fast more comes. */
static int read_events(struct owners *o)
{
	_Alignas(struct inotify_event) char events[2 * PATH_MAX];
	int left = 0;

	(void)ioctl(o->inotify_fd, FIONREAD, &left);
	for (ssize_t size; left > 0; left -= (int)size) {
		size = read(o->inotify_fd, events, sizeof(events));
		if (size < 0)
			return -errno;

		for (const char *p = events; p < events + size;) {
			const struct inotify_event *event = (const void *)p;

			if (note_event(o, event) < 0)
				return -ENOMEM;
			p += sizeof(*event) + event->len;
		}
	}
	return 0;
}

/* The table of ids keeps the order of insertion, so the new cgroups are at its end. */
static int review_new(struct owners *o, uint64_t start_ns)
{
	UT_hash_table *table = o->tree->by_id->by_id.tbl;
	struct cgroup *first = NULL;

	for (struct cgroup *c = ELMT_FROM_HH(table, table->tail); c && !c->owner_watched;
	     c = c->by_id.prev)
		first = c;

	for (struct cgroup *c = first; c; c = c->by_id.next) {
		if (review(o, c, start_ns) < 0)
			return -ENOMEM;
		c->owner_watched = true;
	}
	return 0;
}

/* The kernel keeps the watch of a removed cgroup, and with it the inode. */
static void drop_dead_watches(struct owners *o)
{
	struct id_entry *entry, *next;

	HASH_ITER(hh, o->watches, entry, next)
		if (!find_live(o, entry->id)) {
			(void)inotify_rm_watch(o->inotify_fd, (int)entry->key);
			table_remove(&o->watches, entry);
		}
	o->max_watches = 2 * (size_t)HASH_COUNT(o->watches);
}

int owners_update(struct owners *o)
{
	uint64_t start_ns = now_ns();
	struct id_entry *entry, *next;
	int r;

	/* If this fails then so does each watch, and every cgroup is polled. */
	if (!o->started)
		o->inotify_fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	o->started = true;
	o->just_watched = 0;

	if (!o->changed && start_ns >= o->next_poll_ns) {
		o->changed = TAKE_PTR(o->polled);
		o->next_poll_ns = start_ns + POLL_INTERVAL_NS;
	}
	r = read_events(o);
	if (r < 0)
		return r;

	HASH_ITER(hh, o->changed, entry, next) {
		struct cgroup *cgroup = find_live(o, entry->id);

		if (cgroup && review_family(o, cgroup, start_ns) < 0)
			return -ENOMEM;
		table_remove(&o->changed, entry);
	}

	HASH_ITER(hh, o->delegated, entry, next)
		if (!find_live(o, entry->id))
			table_remove(&o->delegated, entry);
	if (HASH_COUNT(o->watches) > o->max_watches)
		drop_dead_watches(o);
	return review_new(o, start_ns);
}
