/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/util.h"

/*
 * The memory of one result, which is freed in one go. Running out of memory is remembered, so that
 * code which only stores what it allocates can check once, at the end.
 */
struct arena;

/* Every arena begins with a zeroed root object, by which a result's owner finds it again. */
struct arena *arena_new(size_t root_size);
void arena_free(struct arena *a);
DEFINE_CLEANUP(struct arena *, arena_free)

void *arena_root(struct arena *a);
struct arena *arena_of_root(void *root);
bool arena_failed(const struct arena *a);

/* Zeroed. NULL only when memory has run out, even for n = 0. */
void *arena_calloc(struct arena *a, size_t n, size_t size);
#define arena_array(a, type, n) ((type *)arena_calloc(a, n, sizeof(type)))

/* NULL stays NULL. */
const char *arena_strdup(struct arena *a, const char *s);
