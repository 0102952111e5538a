/* SPDX-License-Identifier: MIT */
#pragma once

/* Reads a small file whole, and frees a directory's listing. */

#include <dirent.h>

#include "common/buffer.h"

/* Fills an empty buffer. Returns -EFBIG if the file has more than `limit` bytes. */
int read_whole_file(const char *path, size_t limit, struct buffer *out);

/* Reads a file of /sys or /proc as a string, without the newline and spaces at its end. */
int read_kernel_file(const char *path, char **ret);

/* The result of scandir(). */
struct dirents {
	struct dirent **entries;
	int n;
};

static inline void dirents_clear(struct dirents *list)
{
	for (int i = 0; i < list->n; i++)
		free(list->entries[i]);
	free(list->entries);
}
