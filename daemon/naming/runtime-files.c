/* SPDX-License-Identifier: MIT */

/* Searches the places where each runtime keeps its files for one container's names. */

#include <fcntl.h>
#include <limits.h>
#include <pwd.h>

#include "common/log.h"
#include "daemon/naming/file-cache.h"
#include "daemon/naming/file.h"
#include "daemon/naming/path-pattern.h"
#include "daemon/naming/runtime-files.h"

#define PASSWD_ENTRY_MAX 16384

struct runtime_files {
	struct container_roots roots;
	uid_t uid;
	int root_fd;
	char *home; /* Of a user other than root, once known. */
	struct file_cache *cache;
};

/* One question on its way through the files. */
struct inquiry {
	struct runtime_files *rf;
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

int runtime_files_new(const struct container_roots *roots, uid_t uid, struct runtime_files **ret)
{
	_cleanup_free_ struct runtime_files *rf = calloc(1, sizeof(*rf));

	if (!rf || container_roots_copy(roots, &rf->roots) < 0)
		return -ENOMEM;
	rf->uid = uid;
	rf->root_fd = -1;

	*ret = TAKE_PTR(rf);
	return 0;
}

void runtime_files_free(struct runtime_files *rf)
{
	if (!rf)
		return;
	file_cache_free(&rf->cache);
	container_roots_clear(&rf->roots);
	closep(&rf->root_fd);
	free(rf->home);
	free(rf);
}

/* Returns whether r is a success. A file that is not there is nothing to complain of. */
static bool check(struct inquiry *inquiry, int r, const char *directory, const char *file)
{
	char text[128];

	if (r < 0 && r != -ENOENT && !inquiry->answer->complaint)
		set_message(&inquiry->answer->complaint, r, "%s%s%s: %s", directory,
			    file ? "/" : "", file ?: "", file_strerror(r, text, sizeof(text)));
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

static bool found(struct inquiry *inquiry, enum outcome outcome, const char *runtime)
{
	inquiry->answer->outcome = outcome;
	if (runtime)
		inquiry->answer->runtime = runtime;
	return true;
}

static bool read_record(struct inquiry *inquiry, const char *directory, const char *file,
			enum metadata_format format)
{
	_cleanup_(buffer_clear) struct buffer text = { 0 };
	_cleanup_close_ int fd = -1;
	struct stat st;
	int r;

	fd = file_open(inquiry->rf->root_fd, directory, file, inquiry->rf->uid, &st);
	r = fd < 0 ? fd : file_read(fd, &st, &text);
	if (r < 0)
		return check(inquiry, r, directory, file);

	r = metadata_parse(format, text.data, text.size, &inquiry->answer->metadata);
	return check(inquiry, r, directory, file);
}

static struct cache_entry *list(struct inquiry *inquiry, enum cache_type type,
				const char *directory, const char *file)
{
	const struct cache_request request = {
		.type = type,
		.root_fd = inquiry->rf->root_fd,
		.uid = inquiry->rf->uid,
		.directory = directory,
		.file = file,
		.not_before_ns = inquiry->question->not_before_ns,
	};
	struct cache_entry *entries = NULL;

	check(inquiry, file_cache_get(&inquiry->rf->cache, &request, &entries), directory, file);
	return entries;
}

static bool read_listed(struct inquiry *inquiry, enum cache_type type, const char *directory,
			const char *file)
{
	struct cache_entry *entry =
		cache_entry_find(list(inquiry, type, directory, file), inquiry->question->id);

	return entry && check(inquiry, metadata_merge(&inquiry->answer->metadata, &entry->metadata),
			      directory, file);
}

static bool search_docker(struct inquiry *inquiry, const char *root)
{
	char path[PATH_MAX];

	return make_path(path, "%s/containers/%s", root, inquiry->question->id) &&
	       read_record(inquiry, path, "config.v2.json", METADATA_DOCKER) &&
	       found(inquiry, FOUND_ALL, "docker");
}

static bool search_podman(struct inquiry *inquiry, const char *root)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(storage_drivers); i++)
		if (make_path(path, "%s/%s-containers", root, storage_drivers[i]) &&
		    (read_listed(inquiry, CACHE_PODMAN, path, "volatile-containers.json") ||
		     read_listed(inquiry, CACHE_PODMAN, path, "containers.json")))
			return found(inquiry, FOUND_ALL, "podman");
	return false;
}

static bool search_containerd(struct inquiry *inquiry, const char *root)
{
	const char *id = inquiry->question->id, *wanted = inquiry->question->containerd_namespace;
	char tasks[PATH_MAX], path[PATH_MAX];

	if (!make_path(tasks, "%s/io.containerd.runtime.v2.task", root))
		return false;

	for (struct cache_entry *namespace = list(inquiry, CACHE_NAMES, tasks, NULL); namespace;
	     namespace = namespace->hh.next) {
		if (wanted && !streq(namespace->id, wanted))
			continue;
		if (!id)
			return found(inquiry, FOUND_ALL, "containerd");
		if (!make_path(path, "%s/%s/%s", tasks, namespace->id, id) ||
		    !read_record(inquiry, path, "config.json", METADATA_CONTAINERD))
			continue;

		/* Docker runs its containers through containerd, and tells it no names. */
		return streq(namespace->id, "moby") ? found(inquiry, FOUND_PART, "docker")
						    : found(inquiry, FOUND_ALL, "containerd");
	}
	return false;
}

static bool search_crio(struct inquiry *inquiry, const char *root)
{
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(storage_drivers); i++)
		if (make_path(path, "%s/%s-containers/%s/userdata", root, storage_drivers[i],
			      inquiry->question->id) &&
		    read_record(inquiry, path, "config.json", METADATA_CRIO))
			return found(inquiry, FOUND_ALL, "cri-o");
	return false;
}

static bool search_kubelet(struct inquiry *inquiry, const char *root)
{
	return read_listed(inquiry, CACHE_KUBELET_LOGS, root, NULL) &&
	       found(inquiry, FOUND_PART, NULL);
}

#define ROOT(name) offsetof(struct container_roots, name)

/* In the order in which they are tried. */
static const struct place {
	enum runtime_file file;
	bool (*search)(struct inquiry *inquiry, const char *root);
	size_t roots;
	const char *rootless; /* Below a user's home. */
} places[] = {
	{ FILES_DOCKER, search_docker, ROOT(docker), ".local/share/docker" },
	{ FILES_PODMAN, search_podman, ROOT(podman), ".local/share/containers/storage" },
	{ FILES_PODMAN, search_podman, ROOT(crio) }, /* podman --transient-store */
	{ FILES_CONTAINERD, search_containerd, ROOT(containerd) },
	{ FILES_CRIO, search_crio, ROOT(crio) },
	{ FILES_KUBELET, search_kubelet, ROOT(kubelet_logs) },
};

static void search_place(struct inquiry *inquiry, const struct place *place)
{
	const struct runtime_files *rf = inquiry->rf;
	const char *roots = *(char *const *)((const char *)&rf->roots + place->roots);
	char root[PATH_MAX];

	if (rf->uid != 0) {
		if (place->rootless && make_path(root, "%s/%s", rf->home, place->rootless))
			place->search(inquiry, root);
		return;
	}

	while (*roots) {
		int length = (int)strcspn(roots, ":");

		if (length > 0 && make_path(root, "%.*s", length, roots) &&
		    place->search(inquiry, root))
			return;
		roots += length + (roots[length] == ':');
	}
}

/* Under HostRoot= the C library would look at the wrong machine's users. */
static char *find_home(const struct runtime_files *rf)
{
	struct passwd entry, *result = NULL;
	_cleanup_fclose_ FILE *file = NULL;
	char text[PASSWD_ENTRY_MAX];
	_cleanup_close_ int fd = -1;
	struct stat st;

	if (streq(rf->roots.host, "/")) {
		getpwuid_r(rf->uid, &entry, text, sizeof(text), &result);
		return result ? strdup(entry.pw_dir) : NULL;
	}

	fd = file_open(rf->root_fd, "/etc", "passwd", 0, &st);
	file = fd >= 0 ? fdopen(fd, "r") : NULL;
	if (!file)
		return NULL;
	fd = -1;

	while (fgetpwent_r(file, &entry, text, sizeof(text), &result) == 0)
		if (entry.pw_uid == rf->uid && entry.pw_dir)
			return strdup(entry.pw_dir);
	return NULL;
}

void runtime_files_search(struct runtime_files *rf, const struct question *question,
			  struct answer *answer)
{
	struct inquiry inquiry = { rf, question, answer };

	if (rf->root_fd < 0)
		rf->root_fd = open(rf->roots.host, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (rf->root_fd < 0) {
		set_message(&answer->complaint, errno, "HostRoot=%s: %m", rf->roots.host);
		return;
	}

	if (rf->uid != 0 && !rf->home) {
		rf->home = find_home(rf);
		if (!rf->home)
			return;
	}

	for (size_t i = 0; i < ARRAY_SIZE(places) && answer->outcome != FOUND_ALL; i++)
		if (question->files & places[i].file)
			search_place(&inquiry, &places[i]);

	/* The pod labels are what a cluster's dashboards add up, so no user may join one. */
	if (rf->uid != 0) {
		free(TAKE_PTR(answer->metadata.pod));
		free(TAKE_PTR(answer->metadata.pod_namespace));
	}
}
