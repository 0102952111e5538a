/* SPDX-License-Identifier: MIT */

/*
 * Compresses a scrape. Once its input passes 64 KiB, zlib spends 40% of its time on sliding its
 * window. So it is given smaller pieces, and starts afresh on each with the end of the one before
 * as its dictionary. Only a raw stream allows that, which is why gzip's frame is written here.
 */

#include <endian.h>
#include <zlib.h>

#include "exporter/gzip.h"

#define PIECE_SIZE ((size_t)63000)
#define DICTIONARY_SIZE 2000
#define MEMORY_LEVEL 7

/* Appends the piece that starts at this offset. */
static int deflate_piece(z_stream *z, const struct buffer *text, size_t offset, struct buffer *out)
{
	bool last = text->size - offset <= PIECE_SIZE;
	size_t room = 2 * PIECE_SIZE;

	z->next_in = (Bytef *)text->data + offset;
	z->avail_in = (uInt)MIN(text->size - offset, PIECE_SIZE);
	z->next_out = (Bytef *)buffer_reserve(out, room);
	z->avail_out = (uInt)room;
	if (!z->next_out || deflateReset(z) != Z_OK)
		return -ENOMEM;
	if (offset > 0 &&
	    deflateSetDictionary(z, z->next_in - DICTIONARY_SIZE, DICTIONARY_SIZE) != Z_OK)
		return -EIO;
	if (deflate(z, last ? Z_FINISH : Z_SYNC_FLUSH) != (last ? Z_STREAM_END : Z_OK))
		return -EIO;

	buffer_commit(out, room - z->avail_out);
	return 0;
}

int gzip_compress(struct buffer *buffer)
{
	/* RFC 1952: a header without name or time; and after the data, their checksum and size. */
	static const uint8_t header[10] = { 0x1f, 0x8b, Z_DEFLATED, [9] = 0xff };
	const uint32_t trailer[] = { htole32(crc32_z(0, (Bytef *)buffer->data, buffer->size)),
				     htole32(buffer->size) };
	_cleanup_(buffer_clear) struct buffer out = { 0 };
	_cleanup_(deflateEnd) z_stream z = { 0 };

	if (deflateInit2(&z, Z_BEST_SPEED, Z_DEFLATED, -MAX_WBITS, MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;

	buffer_append(&out, header, sizeof(header));
	for (size_t offset = 0; offset == 0 || offset < buffer->size; offset += PIECE_SIZE) {
		int r = deflate_piece(&z, buffer, offset, &out);

		if (r < 0)
			return r;
	}
	buffer_append(&out, trailer, sizeof(trailer));
	if (out.failed)
		return -ENOMEM;

	buffer_clear(buffer);
	*buffer = out;
	out = (struct buffer){ 0 };
	return 0;
}
