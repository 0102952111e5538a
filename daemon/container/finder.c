/* SPDX-License-Identifier: MIT */

#include <fcntl.h>
#include <limits.h>
#include <pwd.h>

#include "common/log.h"
#include "daemon/container/file.h"
#include "daemon/container/finder.h"
#include "daemon/container/form.h"
#include "daemon/container/listing.h"

#define PASSWD_ENTRY_MAX 16384

struct finder {
	struct container_roots roots;
	uid_t owner;
	int root_fd;
	char *home; /* Of an owner other than root, once known. */
	struct listing *listings;
};

/* One question on its way through the sources. */
struct search {
	struct finder *finder;
	const struct question *question;
	struct answer *answer;
};

/* containers/storage names its directories after the driver. */
static const char *const storage_drivers[] = { "overlay", "vfs", "btrfs", "zfs" };

void answer_clear(struct answer *answer)
{
	metadata_clear(&answer->metadata);
	free(answer->complaint);
	*answer = (struct answer){ 0 };
}

int finder_new(const struct container_roots *roots, uid_t owner, struct finder **ret)
{
	_cleanup_free_ struct finder *finder = calloc(1, sizeof(*finder));

	if (!finder || container_roots_copy(roots, &finder->roots) < 0)
		return -ENOMEM;
	finder->owner = owner;
	finder->root_fd = -1;

	*ret = TAKE_PTR(finder);
	return 0;
}

void finder_free(struct finder *finder)
{
	if (!finder)
		return;
	listing_free_all(&finder->listings);
	container_roots_clear(&finder->roots);
	closep(&finder->root_fd);
	free(finder->home);
	free(finder);
}

/* Returns whether r is a success. A file that is not there is nothing to complain of. */
static bool check(struct search *search, int r, const char *directory, const char *file)
{
	char text[128];

	if (r < 0 && r != -ENOENT && !search->answer->complaint)
		set_message(&search->answer->complaint, r, "%s%s%s: %s", directory, file ? "/" : "",
			    file ?: "", file_strerror(r, text, sizeof(text)));
	return r >= 0;
}

_printf_(2, 3) static bool make_path(char path[static PATH_MAX], const char *format, ...)
{
	va_list ap;
	int length;

	va_start(ap, format);
	length = vsnprintf(path, PATH_MAX, format, ap);
	va_end(ap);
	return length >= 0 && length < PATH_MAX;
}

static bool found(struct search *search, enum outcome outcome, const char *runtime)
{
	search->answer->outcome = outcome;
	if (runtime)
		search->answer->runtime = runtime;
	return true;
}

static bool read_record(struct search *search, const char *directory, const char *file,
			metadata_parser parse)
{
	_cleanup_(buffer_clear) struct buffer text = { 0 };
	_cleanup_close_ int fd = -1;
	struct stat st;
	int r;

	fd = file_open(search->finder->root_fd, directory, file, search->finder->owner, &st);
	r = fd < 0 ? fd : file_read(fd, &st, &text);
	if (r >= 0)
		r = parse(text.data, text.size, &search->answer->metadata);
	return check(search, r, directory, file);
}

static struct listing_entry *list(struct search *search, enum listing_type type,
				  const char *directory, const char *file)
{
	const struct listing_request request = {
		.type = type,
		.root_fd = search->finder->root_fd,
		.owner = search->finder->owner,
		.directory = directory,
		.file = file,
		.not_before_ns = search->question->not_before_ns,
	};
	struct listing_entry *entries = NULL;

	check(search, listing_get(&search->finder->listings, &request, &entries), directory, file);
	return entries;
}

static bool read_listed(struct search *search, enum listing_type type, const char *directory,
			const char *file)
{
	struct listing_entry *entry =
		listing_find(list(search, type, directory, file), search->question->id);

	return entry && check(search, metadata_merge(&search->answer->metadata, &entry->metadata),
			      directory, file);
}

static bool search_docker(struct search *search, const char *root)
{
	char path[PATH_MAX];

	return make_path(path, "%s/containers/%s", root, search->question->id) &&
	       read_record(search, path, "config.v2.json", metadata_parse_docker) &&
	       found(search, FOUND_ALL, "docker");
}

static bool search_podman(struct search *search, const char *root)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(storage_drivers); i++)
		if (make_path(path, "%s/%s-containers", root, storage_drivers[i]) &&
		    (read_listed(search, LISTING_PODMAN, path, "volatile-containers.json") ||
		     read_listed(search, LISTING_PODMAN, path, "containers.json")))
			return found(search, FOUND_ALL, "podman");
	return false;
}

static bool search_containerd(struct search *search, const char *root)
{
	const char *id = search->question->id, *wanted = search->question->containerd_namespace;
	char tasks[PATH_MAX], path[PATH_MAX];

	if (!make_path(tasks, "%s/io.containerd.runtime.v2.task", root))
		return false;

	for (struct listing_entry *namespace = list(search, LISTING_NAMES, tasks, NULL); namespace;
	     namespace = namespace->hh.next) {
		if (wanted && !streq(namespace->id, wanted))
			continue;
		if (!id)
			return found(search, FOUND_ALL, "containerd");
		if (!make_path(path, "%s/%s/%s", tasks, namespace->id, id) ||
		    !read_record(search, path, "config.json", metadata_parse_containerd))
			continue;

		/* Docker runs its containers through containerd, and tells it no names. */
		return streq(namespace->id, "moby") ? found(search, FOUND_PART, "docker")
						    : found(search, FOUND_ALL, "containerd");
	}
	return false;
}

static bool search_crio(struct search *search, const char *root)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(storage_drivers); i++)
		if (make_path(path, "%s/%s-containers/%s/userdata", root, storage_drivers[i],
			      search->question->id) &&
		    read_record(search, path, "config.json", metadata_parse_crio))
			return found(search, FOUND_ALL, "cri-o");
	return false;
}

static bool search_kubelet(struct search *search, const char *root)
{
	return read_listed(search, LISTING_KUBELET_LOGS, root, NULL) &&
	       found(search, FOUND_PART, NULL);
}

#define ROOT(name) offsetof(struct container_roots, name)

/* In the order in which they are tried. */
static const struct place {
	enum source source;
	bool (*search)(struct search *search, const char *root);
	size_t roots;
	const char *rootless; /* Below a user's home. */
} places[] = {
	{ SOURCE_DOCKER, search_docker, ROOT(docker), ".local/share/docker" },
	{ SOURCE_PODMAN, search_podman, ROOT(podman), ".local/share/containers/storage" },
	{ SOURCE_PODMAN, search_podman, ROOT(crio) }, /* podman --transient-store */
	{ SOURCE_CONTAINERD, search_containerd, ROOT(containerd) },
	{ SOURCE_CRIO, search_crio, ROOT(crio) },
	{ SOURCE_KUBELET, search_kubelet, ROOT(kubelet_logs) },
};

static void search_place(struct search *search, const struct place *place)
{
	const struct finder *finder = search->finder;
	const char *roots = *(char *const *)((const char *)&finder->roots + place->roots);
	char root[PATH_MAX];

	if (finder->owner != 0) {
		if (place->rootless && make_path(root, "%s/%s", finder->home, place->rootless))
			place->search(search, root);
		return;
	}

	while (*roots) {
		int length = (int)strcspn(roots, ":");

		if (length > 0 && make_path(root, "%.*s", length, roots) &&
		    place->search(search, root))
			return;
		roots += length + (roots[length] == ':');
	}
}

/* Under HostRoot= the C library would look at the wrong machine's users. */
static char *find_home(const struct finder *finder)
{
	struct passwd entry, *result = NULL;
	_cleanup_fclose_ FILE *file = NULL;
	char text[PASSWD_ENTRY_MAX];
	_cleanup_close_ int fd = -1;
	struct stat st;

	if (streq(finder->roots.host, "/")) {
		getpwuid_r(finder->owner, &entry, text, sizeof(text), &result);
		return result ? strdup(entry.pw_dir) : NULL;
	}

	fd = file_open(finder->root_fd, "/etc", "passwd", 0, &st);
	file = fd >= 0 ? fdopen(fd, "r") : NULL;
	if (!file)
		return NULL;
	fd = -1;

	while (fgetpwent_r(file, &entry, text, sizeof(text), &result) == 0)
		if (entry.pw_uid == finder->owner && entry.pw_dir)
			return strdup(entry.pw_dir);
	return NULL;
}

void finder_ask(struct finder *finder, const struct question *question, struct answer *answer)
{
	struct search search = { finder, question, answer };

	if (finder->root_fd < 0)
		finder->root_fd = open(finder->roots.host, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (finder->root_fd < 0) {
		set_message(&answer->complaint, errno, "HostRoot=%s: %m", finder->roots.host);
		return;
	}

	if (finder->owner != 0 && !finder->home) {
		finder->home = find_home(finder);
		if (!finder->home)
			return;
	}

	for (size_t i = 0; i < ARRAY_SIZE(places) && answer->outcome != FOUND_ALL; i++)
		if (question->sources & places[i].source)
			search_place(&search, &places[i]);

	/* The pod labels are what a cluster's dashboards add up, so no user may join one. */
	if (finder->owner != 0) {
		free(TAKE_PTR(answer->metadata.pod));
		free(TAKE_PTR(answer->metadata.pod_namespace));
	}
}
