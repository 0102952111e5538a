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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_appends_are_terminated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
