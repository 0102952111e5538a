/* SPDX-License-Identifier: MIT */

#include "daemon/varlink/holdings.h"
#include "tests/unit/unit.h"

#define LARGE (2U << 20)

static struct holdings all = { .bytes.limit = 1200 };
static struct holding holdings[32];

static uint64_t now;

static void set(size_t i, uid_t uid, size_t size)
{
	holdings[i].uid = uid;
	assert_int_equal(holdings_update(&all, &holdings[i], size, ++now), 0);
}

/* Returns the number of the first that has to go if all then stall, or -1. It goes. */
static int hold(size_t i, uid_t uid, size_t size)
{
	struct holding *victim;

	set(i, uid, size);
	assert_null(holdings_choose_victim(&all, now + 4 * NSEC_PER_SEC));
	victim = holdings_choose_victim(&all, now + 15 * NSEC_PER_SEC);
	if (!victim)
		return -1;
	assert_int_equal(holdings_update(&all, victim, 0, 0), 0);
	return (int)(victim - holdings);
}

static int release_all(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(holdings); i++)
		holdings_update(&all, &holdings[i], 0, 0);
	return all.bytes.used != 0 || all.bytes.users || all.active || all.waiting || all.overdrawn;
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

static void test_large_replies_wait_in_order_and_modest_ones_pass(void **state)
{
	for (size_t i = 0; i < 4; i++) {
		assert_true(holdings_admit(&all, &holdings[i], LARGE));
		set(i, 0, LARGE);
	}
	set(4, 0, 0);
	set(5, 0, 0);
	assert_false(holdings_admit(&all, &holdings[4], LARGE));
	holdings_wait(&all, &holdings[4]);
	assert_true(holdings_admit(&all, &holdings[5], 100000));

	set(0, 0, 0);
	assert_false(holdings_admit(&all, &holdings[5], LARGE));
	assert_true(holdings_admit(&all, &holdings[4], LARGE));
}

static void test_greedy_user_holds_up_nobody_else(void **state)
{
	for (size_t i = 0; i < 4; i++)
		set(i, 1, LARGE);
	set(4, 1, 0);
	set(5, 2, 0);
	assert_false(holdings_admit(&all, &holdings[4], 100000));
	assert_true(holdings_admit(&all, &holdings[5], LARGE));
}

static void test_one_of_the_unfinished_requests_goes_on(void **state)
{
	for (size_t i = 0; i < 13; i++) {
		set(i, 1, 100);
		holdings_wait(&all, &holdings[i]);
	}
	assert_null(holdings_choose_victim(&all, UINT64_MAX));
	assert_true(holdings_admit(&all, &holdings[0], 200));
	set(0, 1, 200);
	assert_false(holdings_admit(&all, &holdings[1], 200));
	assert_true(holdings_admit(&all, &holdings[0], 400));
}

static void test_shortage_waits_only_for_memory_that_will_be_freed(void **state)
{
	set(0, 0, 10);
	assert_false(holdings_run_short(&all, &holdings[0], LARGE));

	set(1, 0, 10);
	assert_true(holdings_run_short(&all, &holdings[0], LARGE));
	assert_false(holdings_admit(&all, &holdings[0], LARGE));
	set(1, 0, 0);
	assert_true(holdings_admit(&all, &holdings[0], LARGE));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_teardown(test_longest_stalled_goes_first, release_all),
		cmocka_unit_test_teardown(test_three_fit_whatever_their_size, release_all),
		cmocka_unit_test_teardown(test_greedy_user_ousts_nobody_else, release_all),
		cmocka_unit_test_teardown(test_large_replies_wait_in_order_and_modest_ones_pass,
					  release_all),
		cmocka_unit_test_teardown(test_greedy_user_holds_up_nobody_else, release_all),
		cmocka_unit_test_teardown(test_one_of_the_unfinished_requests_goes_on, release_all),
		cmocka_unit_test_teardown(test_shortage_waits_only_for_memory_that_will_be_freed,
					  release_all),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
