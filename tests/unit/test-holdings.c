/* SPDX-License-Identifier: MIT */

#include "daemon/service/holdings.h"
#include "tests/unit/unit.h"

static struct holdings all = { .bytes.limit = 1200 };
static struct holding holdings[32];

/* Returns the number of the first that has to go, or -1. It goes. */
static int hold(size_t i, uid_t uid, size_t size)
{
	struct holding *victim;

	holdings[i].uid = uid;
	assert_int_equal(holdings_update(&all, &holdings[i], size), 0);
	victim = holdings_choose_victim(&all, &holdings[i]);
	if (!victim)
		return -1;
	assert_int_equal(holdings_update(&all, victim, 0), 0);
	return (int)(victim - holdings);
}

static int release_all(void **state)
{
	while (all.list)
		holdings_update(&all, all.list, 0);
	return all.bytes.used != 0 || all.bytes.users;
}

static void test_longest_stalled_goes_first(void **state)
{
	for (size_t i = 0; i < 12; i++)
		assert_int_equal(hold(i, 0, 100), -1);
	assert_int_equal(hold(0, 0, 100), -1);
	assert_int_equal(hold(12, 0, 1), 1);
}

static void test_three_fit_whatever_their_size(void **state)
{
	for (size_t i = 0; i < 3; i++)
		assert_int_equal(hold(i, 1, 1000000), -1);
	assert_int_equal(hold(3, 1, 1000000), 0);
}

static void test_greedy_user_ousts_nobody_else(void **state)
{
	for (size_t i = 0; i < 8; i++)
		assert_int_equal(hold(i, 10 + i, 10), -1);

	assert_int_equal(hold(8, 1, 1000000), -1);
	assert_int_equal(hold(9, 1, 1000000), -1);
	assert_int_equal(hold(10, 1, 1000000), 8);
	assert_int_equal(hold(11, 1, 300), -1);
	assert_int_equal(hold(12, 2, 100), 9);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_longest_stalled_goes_first, release_all),
		cmocka_unit_test_teardown(test_three_fit_whatever_their_size, release_all),
		cmocka_unit_test_teardown(test_greedy_user_ousts_nobody_else, release_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
