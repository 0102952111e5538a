/* SPDX-License-Identifier: MIT */

#include "common/cpuset.h"
#include "tests/unit/unit.h"

static void test_lists(void **state)
{
	static const char *const lists[][2] = {
		{ "", "" },
		{ "0\n", "0" },
		{ "8,0-3,2", "0-3,8" },
		{ " 1 - 2 , 4 5\t63-64,", "1-2,4-5,63-64" },
		{ "010", "10" },
		{ "0-8191", "0-8191" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		_cleanup_(buffer_clear) struct buffer text = { 0 };
		struct cpuset set = { 0 };

		assert_int_equal(cpuset_parse(&set, lists[i][0]), 0);
		cpuset_format(&set, &text);
		assert_string_equal(text.data, lists[i][1]);
	}
}

static void test_bad_list_changes_nothing(void **state)
{
	static const char *const lists[] = { "1,x", "-1",  "1-",  "3-1", "1,,2",
					     ",",   "0x3", "1.5", "+1" };
	struct cpuset set = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		assert_int_equal(cpuset_parse(&set, lists[i]), -EINVAL);
	assert_int_equal(cpuset_parse(&set, "1,8192"), -ERANGE);
	assert_int_equal(cpuset_parse(&set, "0-99999999999999999999999"), -ERANGE);
	assert_int_equal(cpuset_next(&set, 0), MAX_CPUS);
}

static void test_random_sets_survive_printing(void **state)
{
	uint64_t seed = 1;

	for (unsigned round = 0; round < 200; round++) {
		_cleanup_(buffer_clear) struct buffer text = { 0 };
		struct cpuset set = { 0 }, parsed = { 0 };
		uint64_t range = 1 + random_below(&seed, round % 2 ? 130 : MAX_CPUS);

		for (unsigned i = 0; i < round; i++)
			cpuset_add(&set, (unsigned)random_below(&seed, range));
		cpuset_format(&set, &text);
		assert_int_equal(cpuset_parse(&parsed, text.data), 0);
		assert_memory_equal(&set, &parsed, sizeof(set));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_lists),
		cmocka_unit_test(test_bad_list_changes_nothing),
		cmocka_unit_test(test_random_sets_survive_printing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
