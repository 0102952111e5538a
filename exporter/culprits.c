/* SPDX-License-Identifier: MIT */

/*
 * A culprit's series is the daemon's total for it, plus what it had each time that the daemon
 * dropped it. Time never moves from one series to another, so none decreases or jumps.
 */

#include "exporter/culprits.h"
#include "common/hash.h"

/* A culprit's score is the wait behind it, with each moment's share fading over about this long. */
#define FADE_NS (300 * NSEC_PER_SEC)
#define MIN_SCORE_NS (10 * NSEC_PER_MSEC)

/* For each cgroup. Past it, the one that has been off the daemon's list longest is forgotten. */
#define MAX_REMEMBERED 64

struct culprit {
	unsigned int path_hash;
	unsigned int index; /* Into `behind`, in the reading of listed_ns. */
	uint64_t listed_ns; /* The time of the last reading that had it. */
	uint64_t ns, earlier_ns;
	double score;
};

struct victim {
	uint64_t listed_ns;
	size_t n;
	struct culprit *culprits;
};

static void victim_clear(void *victim)
{
	free(((struct victim *)victim)->culprits);
}

void culprits_clear(struct culprits *c)
{
	map_clear(&c->victims, victim_clear);
}

static struct culprit *find_or_add(struct victim *v, const char *path)
{
	unsigned int hash = hash_bytes(path, strlen(path));
	size_t oldest = 0;

	for (size_t i = 0; i < v->n; i++) {
		if (v->culprits[i].path_hash == hash)
			return &v->culprits[i];
		if (v->culprits[i].listed_ns < v->culprits[oldest].listed_ns)
			oldest = i;
	}

	if (v->n < MAX_REMEMBERED) {
		oldest = v->n;
		if (GROW_ZEROED(v->culprits, v->n, v->n + 1) < 0)
			return NULL;
	}
	v->culprits[oldest] = (struct culprit){ hash };
	return &v->culprits[oldest];
}

static void update_victim(struct victim *v, const struct cgperf_wait *wait, uint64_t now)
{
	double fading = FADE_NS / ((double)FADE_NS + (double)(now - v->listed_ns));

	for (size_t i = 0; i < v->n; i++)
		v->culprits[i].score *= fading;

	for (unsigned int i = 0; i < wait->n_behind; i++) {
		struct culprit *c = find_or_add(v, wait->behind[i]->path);
		uint64_t ns = wait->behind[i]->ns;

		if (!c)
			continue;
		if (c->listed_ns != v->listed_ns || ns < c->ns) {
			c->earlier_ns += c->ns;
			c->ns = 0;
		}
		c->score += (double)(ns - c->ns);
		c->ns = ns;
		c->index = i;
		c->listed_ns = now;
	}
	v->listed_ns = now;
}

void culprits_update(struct culprits *c, const struct cgperf_reading *reading)
{
	/* Two readings never share a time here, whatever the daemon's clock says. */
	c->time_ns = MAX(reading->time_ns, c->time_ns + 1);

	for (size_t i = 0; i < reading->n_cgroups; i++) {
		const struct cgperf_cgroup *cgroup = reading->cgroups[i];
		struct victim *v;

		if (!cgroup->wait || cgroup->wait->n_behind == 0)
			continue;
		v = map_get(&c->victims, STRING_KEY(cgroup->path), sizeof(*v));
		if (v)
			update_victim(v, cgroup->wait, c->time_ns);
	}

	for (struct victim *v = map_next(&c->victims, NULL), *next; v; v = next) {
		next = map_next(&c->victims, v);
		if (v->listed_ns != c->time_ns) {
			victim_clear(v);
			map_remove(&c->victims, v);
		}
	}
}

size_t culprits_get(const struct culprits *c, const struct cgperf_cgroup *cgroup,
		    struct cgperf_culprit ret[static CULPRITS_MAX_SHOWN])
{
	const struct culprit *best[CULPRITS_MAX_SHOWN + 1];
	const struct victim *v = NULL;
	size_t n = 0;

	if (cgroup->wait && cgroup->wait->n_behind > 0)
		v = map_find(&c->victims, STRING_KEY(cgroup->path));

	for (size_t i = 0; v && i < v->n; i++) {
		const struct culprit *culprit = &v->culprits[i];
		size_t place = n;

		if (culprit->listed_ns != c->time_ns || culprit->score < MIN_SCORE_NS)
			continue;
		for (; place > 0 && best[place - 1]->score < culprit->score; place--)
			best[place] = best[place - 1];
		best[place] = culprit;
		n = MIN(n + 1, CULPRITS_MAX_SHOWN);
	}

	for (size_t i = 0; i < n; i++) {
		assert(best[i]->index < cgroup->wait->n_behind);
		ret[i] = (struct cgperf_culprit){ cgroup->wait->behind[best[i]->index]->path,
						  best[i]->earlier_ns + best[i]->ns };
	}
	return n;
}
