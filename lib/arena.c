/* SPDX-License-Identifier: MIT */

#include <stddef.h>

#include "lib/arena.h"

#define BLOCK_SIZE ((size_t)32 * 1024)

struct block {
	struct block *next;
	size_t size, used;
	max_align_t data[];
};

struct arena {
	struct block *blocks;
	bool failed;
	max_align_t root[];
};

struct arena *arena_new(size_t root_size)
{
	return calloc(1, sizeof(struct arena) + root_size);
}

void arena_free(struct arena *a)
{
	while (a->blocks) {
		struct block *block = a->blocks;

		a->blocks = block->next;
		free(block);
	}
	free(a);
}

void *arena_root(struct arena *a)
{
	return a->root;
}

struct arena *arena_of_root(void *root)
{
	return (struct arena *)((char *)root - offsetof(struct arena, root));
}

bool arena_failed(const struct arena *a)
{
	return a->failed;
}

void *arena_calloc(struct arena *a, size_t n, size_t size)
{
	struct block *block = a->blocks;
	void *memory;

	if (__builtin_mul_overflow(n, size, &size) || size > SIZE_MAX / 2) {
		a->failed = true;
		return NULL;
	}
	size = roundup(size, _Alignof(max_align_t));

	if (!block || size > block->size - block->used) {
		block = calloc(1, sizeof(*block) + MAX(size, BLOCK_SIZE));
		if (!block) {
			a->failed = true;
			return NULL;
		}
		block->size = MAX(size, BLOCK_SIZE);
		block->next = a->blocks;
		a->blocks = block;
	}

	memory = (char *)block->data + block->used;
	block->used += size;
	return memory;
}

const char *arena_strdup(struct arena *a, const char *s)
{
	size_t size = s ? strlen(s) + 1 : 0;
	char *copy = s ? arena_calloc(a, size, 1) : NULL;

	return copy ? memcpy(copy, s, size) : NULL;
}
