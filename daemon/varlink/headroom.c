/* SPDX-License-Identifier: MIT */

/* Asks the kernel how much memory is left. malloc() does not tell: the process is killed instead.
 */

#include <limits.h>

#include "daemon/varlink/headroom.h"

/* In a container this shows the container's own cgroup, as does /proc/self/cgroup. */
#define CGROUP_MOUNT_POINT "/sys/fs/cgroup"

/* What follows `key` on the first line that starts with it, or NULL. */
static char *read_field(const char *directory, const char *name, const char *key)
{
	_cleanup_fclose_ FILE *file = NULL;
	char text[PATH_MAX];

	if (snprintf(text, sizeof(text), "%s/%s", directory, name) < (int)sizeof(text))
		file = fopen(text, "re");
	while (file && fgets(text, sizeof(text), file))
		if (startswith(text, key))
			return strndup(text + strlen(key), strcspn(text + strlen(key), "\n"));
	return NULL;
}

static uint64_t read_number(const char *directory, const char *name, const char *key,
			    uint64_t otherwise)
{
	_cleanup_free_ char *text = read_field(directory, name, key);

	return text && !streq(text, "max") ? strtoull(text, NULL, 10) : otherwise;
}

static uint64_t cgroup_headroom(const char *directory)
{
	static const char *const caches[] = { "active_file", "inactive_file", "slab_reclaimable" };
	uint64_t room = read_number(directory, "memory.max", "", UINT64_MAX);

	if (room == UINT64_MAX)
		return room;
	for (size_t i = 0; i < ARRAY_SIZE(caches); i++)
		room += read_number(directory, "memory.stat", caches[i], 0);
	return room - MIN(room, read_number(directory, "memory.current", "", 0));
}

uint64_t memory_headroom(void)
{
	uint64_t room = read_number("/proc", "meminfo", "MemAvailable:", UINT64_MAX >> 10) << 10;
	_cleanup_free_ char *cgroup = read_field("/proc/self", "cgroup", "0::");
	char directory[PATH_MAX];

	snprintf(directory, sizeof(directory), CGROUP_MOUNT_POINT "%s", cgroup ?: "");
	for (; startswith(directory, CGROUP_MOUNT_POINT); *strrchr(directory, '/') = '\0') {
		uint64_t level = cgroup_headroom(directory);

		room = MIN(room, level);
	}
	return room;
}
