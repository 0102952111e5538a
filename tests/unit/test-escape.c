/* SPDX-License-Identifier: MIT */

#include <iconv.h>

#include "common/escape.h"
#include "tests/unit/unit.h"

#define ROUNDS 100000

/* Short names from the pieces that matter: escapes, their halves, and UTF-8 both whole and cut. */
static void random_name(struct buffer *name, uint64_t *seed)
{
	static const char *const pieces[] = {
		"%", "%25", "%80", "25", "8", "F", "f", "é", "€", "😀", "\xe2\x82", "\xed\xa0\x80",
	};

	buffer_puts(name, "");
	for (uint64_t n = random_below(seed, 8); n > 0; n--)
		if (random_below(seed, 3) == 0)
			buffer_putc(name, (char)(1 + random_below(seed, 255)));
		else
			buffer_puts(name, pieces[random_below(seed, ARRAY_SIZE(pieces))]);
}

static bool iconv_accepts(iconv_t converter, const struct buffer *text)
{
	char out[512], *to = out, *from = text->data;
	size_t left = text->size, room = sizeof(out);

	return iconv(converter, &from, &left, &to, &room) != (size_t)-1;
}

static void assert_escaped(void (*escape)(struct buffer *, const char *), const char *text,
			   const char *expected)
{
	_cleanup_(buffer_clear) struct buffer out = {};

	escape(&out, text);
	assert_string_equal(out.data, expected);
}

static void test_any_name_becomes_utf8_and_comes_back(void **state)
{
	uint64_t seed = 1;

	for (int i = 0; i < ROUNDS; i++) {
		_cleanup_(buffer_clear) struct buffer name = {}, escaped = {};

		random_name(&name, &seed);
		name_escape(&escaped, name.data);
		assert_true(utf8_is_valid(escaped.data));
		assert_escaped(name_unescape, escaped.data, name.data);
	}
}

static void test_validity_agrees_with_iconv(void **state)
{
	iconv_t converter = iconv_open("UTF-16LE", "UTF-8");
	uint64_t seed = 2;

	if ((intptr_t)converter == -1)
		fail_msg("iconv has no UTF-16");
	for (int i = 0; i < ROUNDS; i++) {
		_cleanup_(buffer_clear) struct buffer name = {};

		random_name(&name, &seed);
		assert_int_equal(utf8_is_valid(name.data), iconv_accepts(converter, &name));
	}
	iconv_close(converter);
}

static void test_limits_of_utf8(void **state)
{
	assert_int_equal(utf8_sequence_length("\xc1\xbf"), 0);
	assert_int_equal(utf8_sequence_length("\xc2\x80"), 2);
	assert_int_equal(utf8_sequence_length("\xe0\x9f\xbf"), 0);
	assert_int_equal(utf8_sequence_length("\xed\x9f\xbf"), 3);
	assert_int_equal(utf8_sequence_length("\xed\xbf\xbf"), 0);
	assert_int_equal(utf8_sequence_length("\xf0\x8f\xbf\xbf"), 0);
	assert_int_equal(utf8_sequence_length("\xf4\x8f\xbf\xbf"), 4);
	assert_int_equal(utf8_sequence_length("\xf4\x90\x80\x80"), 0);
}

static void test_only_what_must_be_is_escaped(void **state)
{
	assert_escaped(name_escape, "", "");
	assert_escaped(name_escape, "a\\x2db 100% %41 %ff café", "a\\x2db 100% %41 %ff café");
	assert_escaped(name_escape, "caf\xe9", "caf%E9");
	assert_escaped(name_escape, "%E9 %25", "%25E9 %2525");
}

static void test_terminals_get_no_controls(void **state)
{
	assert_escaped(terminal_escape, "", "");
	assert_escaped(terminal_escape, "é € 😀", "é € 😀");
	assert_escaped(terminal_escape, "\033[2J\n\x7f\xff", "\\x1b[2J\\x0a\\x7f\\xff");
	assert_escaped(terminal_escape, "\xc2\x9b", "\\xc2\\x9b");
	assert_escaped(terminal_escape, "\xe2\x80\xae", "\\xe2\\x80\\xae");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_any_name_becomes_utf8_and_comes_back),
		cmocka_unit_test(test_validity_agrees_with_iconv),
		cmocka_unit_test(test_limits_of_utf8),
		cmocka_unit_test(test_only_what_must_be_is_escaped),
		cmocka_unit_test(test_terminals_get_no_controls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
