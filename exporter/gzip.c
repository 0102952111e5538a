/* SPDX-License-Identifier: MIT */

#include <zlib.h>

#include "exporter/gzip.h"

#define CHUNK_SIZE 65536
#define WINDOW_BITS 15
#define WITH_GZIP_HEADER 16

/* zlib rewrites its hash table after each window of input, and a small one serves as well here. */
#define MEMORY_LEVEL 5

int gzip_compress(struct buffer *buffer)
{
	_cleanup_(buffer_clear) struct buffer out = { 0 };
	z_stream z = { .next_in = (Bytef *)buffer->data, .avail_in = (uInt)buffer->size };
	int status;

	if (z.avail_in != buffer->size)
		return -EFBIG;

	status = deflateInit2(&z, Z_BEST_SPEED, Z_DEFLATED, WINDOW_BITS + WITH_GZIP_HEADER,
			      MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	while (status == Z_OK && (z.next_out = (Bytef *)buffer_reserve(&out, CHUNK_SIZE))) {
		z.avail_out = CHUNK_SIZE;
		status = deflate(&z, Z_FINISH);
		buffer_commit(&out, CHUNK_SIZE - z.avail_out);
	}
	deflateEnd(&z);
	if (status != Z_STREAM_END)
		return -ENOMEM;

	buffer_clear(buffer);
	*buffer = out;
	out = (struct buffer){ 0 };
	return 0;
}
