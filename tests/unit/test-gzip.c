/* SPDX-License-Identifier: MIT */

/* The exporter frames its gzip stream itself, so zlib's own decoder checks it. */

#include <zlib.h>

#include "exporter/gzip.h"
#include "tests/unit/unit.h"

static void assert_round_trip(size_t size, uint64_t alphabet)
{
	_cleanup_(buffer_clear) struct buffer packed = { 0 };
	_cleanup_free_ char *text = malloc(size + 1), *unpacked = malloc(size + 1);
	_cleanup_(inflateEnd) z_stream z = { .next_out = (Bytef *)unpacked, .avail_out = size + 1 };
	uint64_t seed = size + 1;

	for (size_t i = 0; i < size; i++)
		text[i] = (char)random_below(&seed, alphabet);
	buffer_append(&packed, text, size);
	assert_int_equal(gzip_compress(&packed), 0);

	z.next_in = (Bytef *)packed.data;
	z.avail_in = packed.size;
	assert_int_equal(inflateInit2(&z, 16 + MAX_WBITS), Z_OK);
	assert_int_equal(inflate(&z, Z_FINISH), Z_STREAM_END);
	assert_int_equal(z.avail_in, 0);
	assert_int_equal(z.total_out, size);
	assert_memory_equal(unpacked, text, size);
}

static void test_sizes_around_the_ends_of_pieces(void **state)
{
	static const size_t sizes[] = { 0, 1, 62999, 63000, 63001, 126000, 200000 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		assert_round_trip(sizes[i], 2);
		assert_round_trip(sizes[i], 256);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		test_sizes_around_the_ends_of_pieces) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
