/* SPDX-License-Identifier: MIT */

/* The input is a configuration file, in systemd's style or cAdvisor's. */

#include <sys/mman.h>

#include "daemon/config/config.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/machines.h"

static int fd;
static char path[64];

void fuzz_setup(void)
{
	fd = memfd_create("config", MFD_CLOEXEC);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
}

static int load(const char *data, size_t size, struct config **ret, char **ret_message)
{
	struct fuzz_machine machine = fuzz_machine(0);

	check(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
	return config_load(&(struct config_source){ .path = path, .sysfs = machine.sysfs },
			   machine.pmus, ret, ret_message);
}

static char *dump(const struct config *config)
{
	char *text;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	config_dump(config, file);
	check(fclose(file) == 0);
	return text;
}

void fuzz_one(const char *data, size_t size)
{
	_cleanup_(config_freep) struct config *config = NULL, *again = NULL;
	_cleanup_free_ char *message = NULL, *text = NULL, *text_again = NULL;
	int r = load(data, size, &config, &message);

	if (r < 0) {
		check(r == -EINVAL || r == -E2BIG || r == -EILSEQ);
		check(message && startswith(message, path) && strlen(message) > strlen(path) + 8);
		return;
	}

	/* What --check prints loads to the same. */
	text = dump(config);
	if (load(text, strlen(text), &again, &message) < 0)
		fail_check(__FILE__, __LINE__, "%s, in:\n%s", message, text);
	text_again = dump(again);
	check_same(text, text_again);
	check_same_events(&config->events, &again->events);
	check_same(config->cgroup_root, again->cgroup_root);
	check_same(config->containers.docker, again->containers.docker);
	check(config->retention_ns == again->retention_ns);
	check(config->max_cgroups == again->max_cgroups);
	check(memcmp(&config->excluded_cpus, &again->excluded_cpus, sizeof(struct cpuset)) == 0);
}
