/* SPDX-License-Identifier: MIT */

/*
 * A zero in a series that has had a value would read as a reset, and count its work twice. So a
 * cgroup is newborn only if its id is higher than any before and its path is new as well: a path
 * that is used again carries on with its total. Two paths with one hash only cost one its zero.
 */

#include "exporter/sightings.h"
#include "common/hash.h"
#include "exporter/selection.h"

/* The kubelet makes a pod's cgroup some time before a container tells the pod's name. */
#define KEY_BLANK_POD 1U

static unsigned int key_of(const struct cgperf_cgroup *cgroup)
{
	return hash_bytes(cgroup->path, strlen(cgroup->path)) & ~KEY_BLANK_POD;
}

static int compare_keys(const void *a, const void *b)
{
	unsigned int x = *(const unsigned int *)a, y = *(const unsigned int *)b;

	return (x > y) - (x < y);
}

static bool has_key(const struct sightings *s, unsigned int key)
{
	return bsearch(&key, s->keys, s->n, sizeof(key), compare_keys);
}

void sightings_clear(struct sightings *s)
{
	free(s->keys);
	*s = (struct sightings){ 0 };
}

bool sightings_is_newborn(const struct sightings *s, const struct cgperf_cgroup *cgroup)
{
	if (s->n == 0)
		return false;
	if (cgroup->id > s->highest_id)
		return !has_key(s, key_of(cgroup));

	/* Its name starts a new series, and the nameless one never got past zero. */
	return cgroup->pod && cgroup->pod->name && has_key(s, key_of(cgroup) | KEY_BLANK_POD) &&
	       !has_key(s, key_of(cgroup));
}

void sightings_update(struct sightings *s, const struct cgperf_reading *reading)
{
	sightings_clear(s);
	s->keys = calloc(reading->n_cgroups + 1, sizeof(*s->keys));
	if (!s->keys)
		return;

	for (; s->n < reading->n_cgroups; s->n++) {
		const struct cgperf_cgroup *cgroup = reading->cgroups[s->n];
		bool blank = cgroup->pod && !cgroup->pod->name && cpu_time_of(reading, cgroup) == 0;

		s->keys[s->n] = key_of(cgroup) | (blank ? KEY_BLANK_POD : 0);
		s->highest_id = MAX(s->highest_id, cgroup->id);
	}
	qsort(s->keys, s->n, sizeof(*s->keys), compare_keys);
}
