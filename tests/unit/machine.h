/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Builds a sysfs tree from a file in tests/events/machines, in a directory that tests may add to.
 */

#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>

#include "daemon/event/pmu.h"
#include "tests/unit/unit.h"

struct machine {
	char root[PATH_MAX / 2];
	struct pmu_registry *pmus;
};

static inline void machine_write_bytes(const struct machine *m, const char *name, const void *data,
				       size_t size)
{
	_cleanup_fclose_ FILE *file = NULL;
	char path[PATH_MAX];

	assert_true(snprintf(path, sizeof(path), "%s/%s", m->root, name) < PATH_MAX);
	for (char *slash = path + strlen(m->root); (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		assert_true(mkdir(path, 0700) == 0 || errno == EEXIST);
		*slash = '/';
	}

	file = fopen(path, "we");
	assert_non_null(file);
	assert_int_equal(fwrite(data, 1, size, file), size);
}

static inline void machine_write(const struct machine *m, const char *name, const char *text)
{
	machine_write_bytes(m, name, text, strlen(text));
}

/* A cmocka setup function. *state comes in as the machine's name. */
static inline int machine_setup(void **state)
{
	struct machine *m = calloc(1, sizeof(*m));
	_cleanup_fclose_ FILE *file = NULL;
	char path[PATH_MAX], line[256];

	/* Tables that are installed on this machine must not change a result. */
	setenv("CGPERF_PMU_EVENTS", "/nonexistent", true);

	assert_non_null(m);
	snprintf(m->root, sizeof(m->root), "%s/cgperf-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	assert_non_null(mkdtemp(m->root));

	snprintf(path, sizeof(path), FIXTURES "/machines/%s.sysfs", (const char *)*state);
	file = fopen(path, "re");
	assert_non_null(file);
	while (fgets(line, sizeof(line), file)) {
		int n = (int)strcspn(line, " \n");

		if (line[0] == '#')
			continue;
		snprintf(path, sizeof(path), "%s%.*s",
			 line[0] == '/' ? "." : "bus/event_source/devices/", n, line);
		machine_write(m, path, line + n + (line[n] == ' '));
	}

	assert_int_equal(pmu_registry_new(m->root, &m->pmus), 0);
	*state = m;
	return 0;
}

static inline int machine_remove(const char *path, const struct stat *st, int type, struct FTW *ftw)
{
	return remove(path);
}

static inline int machine_teardown(void **state)
{
	_cleanup_free_ struct machine *m = *state;

	pmu_registry_free(m->pmus);
	return nftw(m->root, machine_remove, 16, FTW_DEPTH | FTW_PHYS);
}

#define machine_test(function, name) \
	{ #function " on " name, function, machine_setup, machine_teardown, (void *)(name) }
