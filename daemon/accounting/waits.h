/* SPDX-License-Identifier: MIT */
#pragma once

/* The details of an account's cpu-wait, with all the accounts below it. Its tally has the total. */

#include "common/util.h"

#define MAX_CULPRITS 16

struct culprit {
	uint64_t id; /* The first of the cgroups that have had its path. */
	uint64_t ns;
	uint64_t weight; /* Its claim to a place in the list, which fades. */
};

/* A zeroed struct is empty. */
struct waits {
	uint64_t self_ns, steal_ns, host_ns, throttled_ns;
	uint64_t forgotten_ns; /* Of the culprits that have left the list. */
	uint64_t period;       /* In which the weights were last brought up to date. */

	size_t n_culprits;
	struct culprit *culprits;

	size_t first_bucket, n_buckets; /* Those outside are empty. */
	uint64_t *buckets;
};

void waits_clear(struct waits *w);
struct waits *waits_free(struct waits *w); /* Returns NULL. */

/* Allocates *w if it is NULL. NULL: no memory. */
struct waits *waits_get(struct waits **w);

int waits_count(struct waits *w, size_t bucket, uint64_t n);

/* When the list is full, a culprit gets a place only by outweighing another. */
int waits_blame(struct waits *w, uint64_t culprit_id, uint64_t ns, uint64_t now_ns);

/* Keeps every culprit of both. `w` may be NULL. */
int waits_add(struct waits **sum, const struct waits *w);

/* Forgets the lightest culprits, until the list is within its limit. */
void waits_trim(struct waits *w);

/* The shortest wait that a bucket holds. */
uint64_t bucket_start_ns(size_t bucket);
