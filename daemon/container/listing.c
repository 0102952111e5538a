/* SPDX-License-Identifier: MIT */

#include <dirent.h>
#include <utlist.h>

#include "daemon/container/file.h"
#include "daemon/container/listing.h"

/* File times move in ticks, so a change soon after the last one may leave them as they were. */
#define CLOCK_TICK_NS (20 * NSEC_PER_MSEC)

struct listing {
	struct listing *next;
	char *directory;
	const char *file;

	uint64_t checked_ns;
	struct stat stat;
	bool stat_is_proof; /* That nothing has changed, if it is still the same. */

	int error;
	struct listing_entry *entries;
};

DEFINE_CLEANUP(DIR *, closedir)

static void clear_entries(struct listing *listing)
{
	struct listing_entry *entry = listing->entries, *next;

	HASH_CLEAR(hh, listing->entries);
	for (; entry; entry = next) {
		next = entry->hh.next;
		metadata_clear(&entry->metadata);
		free(entry);
	}
}

void listing_free_all(struct listing **cache)
{
	while (*cache) {
		struct listing *listing = *cache;

		*cache = listing->next;
		clear_entries(listing);
		free(listing->directory);
		free(listing);
	}
}

struct listing_entry *listing_find(struct listing_entry *entries, const char *id)
{
	struct listing_entry *entry;

	HASH_FIND_STR(entries, id, entry);
	return entry;
}

static int add_entry(const char *id, struct metadata *metadata, void *userdata)
{
	struct listing *listing = userdata;
	size_t length = strlen(id);
	struct listing_entry *entry;

	if (listing_find(listing->entries, id))
		return 0;

	entry = calloc(1, sizeof(*entry) + length + 1);
	if (!entry)
		return -ENOMEM;
	memcpy(entry->id, id, length + 1);
	HASH_ADD_KEYPTR(hh, listing->entries, entry->id, length, entry);
	if (!HASH_WAS_ADDED(hh, entry)) {
		free(entry);
		return -ENOMEM;
	}

	entry->metadata = *metadata;
	*metadata = (struct metadata){ 0 };
	return 0;
}

static int load_file(struct listing *listing, int fd)
{
	_cleanup_(buffer_clear) struct buffer text = { 0 };
	int r = file_read(fd, &listing->stat, &text);

	return r < 0 ? r : metadata_parse_podman(text.data, text.size, add_entry, listing);
}

/* Takes the descriptor if it can. */
static int load_directory(struct listing *listing, enum listing_type type, int *fd)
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

		if (type == LISTING_KUBELET_LOGS)
			r = metadata_parse_log_name(entry->d_name, add_entry, listing);
		else if (entry->d_name[0] != '.')
			r = add_entry(entry->d_name, &(struct metadata){ 0 }, listing);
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

static int refresh(struct listing *listing, const struct listing_request *request)
{
	_cleanup_close_ int fd = -1;
	struct stat st;
	bool settled;
	int r;

	listing->checked_ns = now_ns();
	if (request->file)
		fd = file_open(request->root_fd, request->directory, request->file, request->owner,
			       &st);
	else
		fd = file_open_directory(request->root_fd, request->directory, request->owner, &st);
	if (fd >= 0 && listing->stat_is_proof && is_unchanged(&st, &listing->stat))
		return listing->error;

	clear_entries(listing);
	listing->stat_is_proof = false;
	if (fd < 0)
		return fd;

	listing->stat = st;
	settled = !changed_just_now(&st);
	r = request->file ? load_file(listing, fd) : load_directory(listing, request->type, &fd);

	/* A malformed file stays malformed, but other errors may pass. */
	listing->stat_is_proof = settled && (r >= 0 || r == -EBADMSG || r == -E2BIG);
	return r;
}

static bool is_for(const struct listing *listing, const struct listing_request *request)
{
	return streq(listing->directory, request->directory) &&
	       streq(listing->file ?: "", request->file ?: "");
}

int listing_get(struct listing **cache, const struct listing_request *request,
		struct listing_entry **ret_entries)
{
	struct listing *listing = *cache;

	while (listing && !is_for(listing, request))
		listing = listing->next;

	if (!listing) {
		_cleanup_free_ char *directory = strdup(request->directory);

		listing = directory ? calloc(1, sizeof(*listing)) : NULL;
		if (!listing)
			return -ENOMEM;
		listing->directory = TAKE_PTR(directory);
		listing->file = request->file;
		LL_PREPEND(*cache, listing);
	}

	if (listing->checked_ns <= request->not_before_ns)
		listing->error = refresh(listing, request);
	if (listing->error < 0)
		return listing->error;

	*ret_entries = listing->entries;
	return 0;
}
