/* SPDX-License-Identifier: MIT */

/* Reads a small file whole. */

#include <ctype.h>
#include <fcntl.h>

#include "common/read-file.h"

#define CHUNK_SIZE 4096

/* sysfs gives at most a page, and the largest pages have 64 KiB. */
#define MAX_KERNEL_FILE_SIZE 65536

int read_whole_file(const char *path, size_t limit, struct buffer *out)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	char chunk[CHUNK_SIZE];
	ssize_t n;

	assert(out->size == 0);
	if (fd < 0)
		return -errno;

	do {
		n = read(fd, chunk, sizeof(chunk));
		if (n < 0)
			return -errno;
		buffer_append(out, chunk, (size_t)n);
		if (out->failed)
			return -ENOMEM;
	} while (n > 0 && out->size <= limit);
	return n > 0 ? -EFBIG : 0;
}

int read_kernel_file(const char *path, char **ret)
{
	_cleanup_(buffer_clear) struct buffer text = { 0 };
	int r = read_whole_file(path, MAX_KERNEL_FILE_SIZE, &text);

	if (r < 0)
		return r;
	while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1]))
		text.size--;
	*ret = strndup(text.data, text.size);
	return *ret ? 0 : -ENOMEM;
}
