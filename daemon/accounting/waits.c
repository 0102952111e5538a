/* SPDX-License-Identifier: MIT */

/*
 * The list of culprits keeps those that matter now. A stranger wears every weight down by its own,
 * and takes the place of one that is used up (Misra and Gries's count of frequent items). Weights
 * also halve with time, so that yesterday's culprits do not keep today's out.
 */

#include "daemon/accounting/waits.h"
#include "bpf/waits.h"

#define HALF_LIFE_NS (8 * NSEC_PER_SEC)

void waits_clear(struct waits *w)
{
	free(w->culprits);
	free(w->buckets);
	*w = (struct waits){ 0 };
}

struct waits *waits_free(struct waits *w)
{
	if (w)
		waits_clear(w);
	free(w);
	return NULL;
}

struct waits *waits_get(struct waits **w)
{
	if (!*w)
		*w = calloc(1, sizeof(**w));
	return *w;
}

static int widen(struct waits *w, size_t bucket)
{
	size_t first = w->n_buckets > 0 ? MIN(w->first_bucket, bucket) : bucket;
	size_t end =
		w->n_buckets > 0 ? MAX(w->first_bucket + w->n_buckets, bucket + 1) : bucket + 1;
	uint64_t *buckets = calloc(end - first, sizeof(*buckets));

	if (!buckets)
		return -ENOMEM;
	if (w->n_buckets > 0)
		memcpy(buckets + (w->first_bucket - first), w->buckets,
		       w->n_buckets * sizeof(*buckets));
	free(w->buckets);
	w->buckets = buckets;
	w->first_bucket = first;
	w->n_buckets = end - first;
	return 0;
}

int waits_count(struct waits *w, size_t bucket, uint64_t n)
{
	if (bucket - w->first_bucket >= w->n_buckets && widen(w, bucket) < 0)
		return -ENOMEM;
	w->buckets[bucket - w->first_bucket] += n;
	return 0;
}

static uint64_t faded(uint64_t weight, uint64_t from_period, uint64_t to_period)
{
	uint64_t halvings = to_period - MIN(from_period, to_period);

	return halvings < 64 ? weight >> halvings : 0;
}

static void fade(struct waits *w, uint64_t period)
{
	if (period <= w->period)
		return;
	for (size_t i = 0; i < w->n_culprits; i++)
		w->culprits[i].weight = faded(w->culprits[i].weight, w->period, period);
	w->period = period;
}

static struct culprit *find(const struct waits *w, uint64_t id)
{
	for (size_t i = 0; i < w->n_culprits; i++)
		if (w->culprits[i].id == id)
			return &w->culprits[i];
	return NULL;
}

static struct culprit *lightest(const struct waits *w)
{
	struct culprit *found = w->culprits;

	for (size_t i = 1; i < w->n_culprits; i++)
		if (w->culprits[i].weight < found->weight)
			found = &w->culprits[i];
	return found;
}

static int add_culprit(struct waits *w, struct culprit more)
{
	struct culprit *culprit = find(w, more.id);

	if (!culprit) {
		if (GROW_ZEROED(w->culprits, w->n_culprits, w->n_culprits + 1) < 0)
			return -ENOMEM;
		culprit = &w->culprits[w->n_culprits - 1];
	}
	*culprit =
		(struct culprit){ more.id, culprit->ns + more.ns, culprit->weight + more.weight };
	return 0;
}

int waits_blame(struct waits *w, uint64_t culprit_id, uint64_t ns, uint64_t now_ns)
{
	struct culprit *loser;
	uint64_t wear;

	fade(w, now_ns / HALF_LIFE_NS);
	if (w->n_culprits < MAX_CULPRITS || find(w, culprit_id))
		return add_culprit(w, (struct culprit){ culprit_id, ns, ns });

	loser = lightest(w);
	wear = MIN(loser->weight, ns);
	for (size_t i = 0; i < w->n_culprits; i++)
		w->culprits[i].weight -= wear;
	if (wear < ns) {
		w->forgotten_ns += loser->ns;
		*loser = (struct culprit){ culprit_id, ns, ns - wear };
	}
	return 0;
}

int waits_add(struct waits **sump, const struct waits *w)
{
	struct waits *sum = w ? waits_get(sump) : NULL;

	if (!sum)
		return w ? -ENOMEM : 0;

	sum->self_ns += w->self_ns;
	sum->steal_ns += w->steal_ns;
	sum->host_ns += w->host_ns;
	sum->throttled_ns += w->throttled_ns;
	sum->forgotten_ns += w->forgotten_ns;

	fade(sum, w->period);
	for (size_t i = 0; i < w->n_culprits; i++) {
		struct culprit culprit = w->culprits[i];

		culprit.weight = faded(culprit.weight, w->period, sum->period);
		if (add_culprit(sum, culprit) < 0)
			return -ENOMEM;
	}

	/* The ends first, so that it is widened twice at most. */
	if (w->n_buckets > 0 && waits_count(sum, w->first_bucket + w->n_buckets - 1, 0) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < w->n_buckets; i++)
		if (waits_count(sum, w->first_bucket + i, w->buckets[i]) < 0)
			return -ENOMEM;
	return 0;
}

void waits_trim(struct waits *w)
{
	while (w && w->n_culprits > MAX_CULPRITS) {
		struct culprit *loser = lightest(w);

		w->forgotten_ns += loser->ns;
		*loser = w->culprits[--w->n_culprits];
	}
}

uint64_t bucket_start_ns(size_t bucket)
{
	uint64_t units = bucket < 8 ? bucket : (4 + bucket % 4) << (bucket / 4 - 1);

	return units << BUCKET_UNIT_BITS;
}
