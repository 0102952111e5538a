/* SPDX-License-Identifier: MIT */

/* Keeps what a file or directory that lists many containers has said, until it changes. */

#include <dirent.h>
#include <utlist.h>

#include "daemon/naming/file-cache.h"
#include "daemon/naming/file.h"

/* File times move in ticks, so a change soon after the last one may leave them as they were. */
#define CLOCK_TICK_NS (20 * NSEC_PER_MSEC)

struct file_cache {
	struct file_cache *next;
	char *directory;
	const char *file;

	uint64_t checked_ns;
	struct stat stat;
	bool stat_is_proof; /* That nothing has changed, if it is still the same. */

	int error;
	struct cache_entry *entries;
};

DEFINE_CLEANUP(DIR *, closedir)

static void clear_entries(struct file_cache *cached)
{
	struct cache_entry *entry = cached->entries, *next;

	HASH_CLEAR(hh, cached->entries);
	for (; entry; entry = next) {
		next = entry->hh.next;
		metadata_clear(&entry->metadata);
		free(entry);
	}
}

void file_cache_free(struct file_cache **cache)
{
	while (*cache) {
		struct file_cache *cached = *cache;

		*cache = cached->next;
		clear_entries(cached);
		free(cached->directory);
		free(cached);
	}
}

struct cache_entry *cache_entry_find(struct cache_entry *entries, const char *id)
{
	struct cache_entry *entry;

	HASH_FIND_STR(entries, id, entry);
	return entry;
}

static int add_entry(const char *id, struct metadata *metadata, void *userdata)
{
	struct file_cache *cached = userdata;
	size_t length = strlen(id);
	struct cache_entry *entry;

	if (cache_entry_find(cached->entries, id))
		return 0;

	entry = calloc(1, sizeof(*entry) + length + 1);
	if (!entry)
		return -ENOMEM;
	memcpy(entry->id, id, length + 1);
	HASH_ADD_KEYPTR(hh, cached->entries, entry->id, length, entry);
	if (!HASH_WAS_ADDED(hh, entry)) {
		free(entry);
		return -ENOMEM;
	}

	entry->metadata = *metadata;
	*metadata = (struct metadata){ 0 };
	return 0;
}

static int load_file(struct file_cache *cached, int fd)
{
	_cleanup_(buffer_clear) struct buffer text = { 0 };
	int r = file_read(fd, &cached->stat, &text);

	return r < 0 ? r : metadata_parse_podman(text.data, text.size, add_entry, cached);
}

/* Takes the descriptor if it can. */
static int load_directory(struct file_cache *cached, enum cache_type type, int *fd)
{
	_cleanup_(closedirp) DIR *directory = fdopendir(*fd);
	int r = 0;

	if (!directory)
		return -errno;
	*fd = -1;

	while (r >= 0) {
		struct dirent *entry;

		errno = 0;
		entry = readdir(directory);
		if (!entry)
			return -errno;

		if (type == CACHE_KUBELET_LOGS)
			r = metadata_parse_log_name(entry->d_name, add_entry, cached);
		else if (entry->d_name[0] != '.')
			r = add_entry(entry->d_name, &(struct metadata){ 0 }, cached);
	}
	return r;
}

static uint64_t timespec_ns(struct timespec ts)
{
	return (uint64_t)ts.tv_sec * NSEC_PER_SEC + (uint64_t)ts.tv_nsec;
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       timespec_ns(a->st_ctim) == timespec_ns(b->st_ctim);
}

static bool changed_just_now(const struct stat *st)
{
	/* Some file systems keep only seconds. */
	uint64_t tick = CLOCK_TICK_NS + (st->st_ctim.tv_nsec == 0 ? NSEC_PER_SEC : 0);
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return timespec_ns(now) - timespec_ns(st->st_ctim) < tick;
}

static int refresh(struct file_cache *cached, const struct cache_request *request)
{
	_cleanup_close_ int fd = -1;
	struct stat st;
	bool settled;
	int r;

	cached->checked_ns = now_ns();
	if (request->file)
		fd = file_open(request->root_fd, request->directory, request->file, request->uid,
			       &st);
	else
		fd = file_open_directory(request->root_fd, request->directory, request->uid, &st);
	if (fd >= 0 && cached->stat_is_proof && is_unchanged(&st, &cached->stat))
		return cached->error;

	clear_entries(cached);
	cached->stat_is_proof = false;
	if (fd < 0)
		return fd;

	cached->stat = st;
	settled = !changed_just_now(&st);
	r = request->file ? load_file(cached, fd) : load_directory(cached, request->type, &fd);

	/* A malformed file stays malformed, but other errors may pass. */
	cached->stat_is_proof = settled && (r >= 0 || r == -EBADMSG || r == -E2BIG);
	return r;
}

static bool is_for(const struct file_cache *cached, const struct cache_request *request)
{
	return streq(cached->directory, request->directory) &&
	       streq(cached->file ?: "", request->file ?: "");
}

int file_cache_get(struct file_cache **cache, const struct cache_request *request,
		   struct cache_entry **ret_entries)
{
	struct file_cache *cached = *cache;

	while (cached && !is_for(cached, request))
		cached = cached->next;

	if (!cached) {
		_cleanup_free_ char *directory = strdup(request->directory);

		cached = directory ? calloc(1, sizeof(*cached)) : NULL;
		if (!cached)
			return -ENOMEM;
		cached->directory = TAKE_PTR(directory);
		cached->file = request->file;
		LL_PREPEND(*cache, cached);
	}

	if (cached->checked_ns <= request->not_before_ns)
		cached->error = refresh(cached, request);
	if (cached->error < 0)
		return cached->error;

	*ret_entries = cached->entries;
	return 0;
}
