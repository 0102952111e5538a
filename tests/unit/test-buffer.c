/* SPDX-License-Identifier: MIT */

#include "common/buffer.h"
#include "tests/unit/unit.h"

static void test_appends_are_terminated(void **state)
{
	_cleanup_(buffer_clear) struct buffer b = {};

	buffer_puts(&b, "a");
	buffer_putc(&b, '-');
	buffer_put_u64(&b, UINT64_MAX);
	buffer_printf(&b, " %s", "z");
	assert_string_equal(b.data, "a-18446744073709551615 z");
	assert_int_equal(b.size, strlen(b.data));
}

static void test_numbers_of_every_length(void **state)
{
	uint64_t seed = 1, power = 1;

	for (int digits = 1; digits <= U64_DIGITS; digits++, power *= 10) {
		const uint64_t values[] = { power - 1, power,
					    power + random_below(&seed, power / 2 + 1) };

		for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
			char expected[U64_DIGITS + 1], found[U64_DIGITS + 1];

			snprintf(expected, sizeof(expected), "%ju", (uintmax_t)values[i]);
			*format_u64(found, values[i]) = '\0';
			assert_string_equal(found, expected);
		}
	}
}

static void test_every_size_around_a_reallocation(void **state)
{
	for (size_t n = 0; n < 300; n++) {
		_cleanup_(buffer_clear) struct buffer b = {};

		memset(buffer_reserve(&b, n), 'x', n);
		buffer_commit(&b, n);
		buffer_put_u64(&b, 0);
		assert_int_equal(strspn(b.data, "x"), n);
		assert_string_equal(b.data + n, "0");
	}
}

static void test_consume_keeps_the_rest(void **state)
{
	_cleanup_(buffer_clear) struct buffer b = {};

	buffer_consume(&b, 0);
	buffer_append(&b, "ab\0cd", 5);
	buffer_consume(&b, 1);
	assert_int_equal(b.size, 4);
	assert_memory_equal(b.data, "b\0cd", 5);
	buffer_consume(&b, 4);
	assert_string_equal(b.data, "");
}

static void test_take_of_nothing_is_an_empty_string(void **state)
{
	struct buffer b = {};
	_cleanup_free_ char *text = buffer_take(&b);

	assert_string_equal(text, "");
	assert_null(b.data);
}

static void test_failure_sticks(void **state)
{
	struct buffer b = {};

	buffer_puts(&b, "kept");
	assert_null(buffer_reserve(&b, SIZE_MAX - 2));
	buffer_puts(&b, "dropped");
	assert_true(b.failed);
	assert_string_equal(b.data, "kept");
	assert_null(buffer_take(&b));
	assert_false(b.failed);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_appends_are_terminated),
		cmocka_unit_test(test_numbers_of_every_length),
		cmocka_unit_test(test_every_size_around_a_reallocation),
		cmocka_unit_test(test_consume_keeps_the_rest),
		cmocka_unit_test(test_take_of_nothing_is_an_empty_string),
		cmocka_unit_test(test_failure_sticks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
