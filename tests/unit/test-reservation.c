/* SPDX-License-Identifier: MIT */

#include "daemon/varlink/reservation.h"
#include "tests/unit/unit.h"

#define LARGE (2U << 20)

static struct reservations all = { .limit = 1200 };
static struct reservation held[32];

static struct users users;
static uint64_t now;

static void set(size_t i, uid_t uid, size_t size)
{
	if (!held[i].user) {
		held[i].user =
			users_get(&users, &(struct peer){ uid, .privileged = uid == 0 }, now);
		user_charge(held[i].user, RESOURCE_CONNECTIONS, 1);
	}
	reservation_update(&all, &held[i], size, ++now);
}

/* Returns the number of the first that has to go if all then stall, or -1. It goes. */
static int hold(size_t i, uid_t uid, size_t size)
{
	struct reservation *victim;

	set(i, uid, size);
	assert_null(reservations_find_stalled(&all, now + 4 * NSEC_PER_SEC));
	victim = reservations_find_stalled(&all, now + 15 * NSEC_PER_SEC);
	if (!victim)
		return -1;
	reservation_update(&all, victim, 0, 0);
	return (int)(victim - held);
}

static int release_all(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		if (held[i].user)
			reservation_update(&all, &held[i], 0, 0);
	memset(held, 0, sizeof(held));
	assert_int_equal(users.used[RESOURCE_BUFFER_BYTES], 0);
	users_clear(&users);
	return all.used != 0 || all.active || all.waiting || all.overdrawn;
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
		set(i, 0, 0);
		assert_true(reservation_may_grow(&all, &held[i], LARGE));
		set(i, 0, LARGE);
	}
	set(4, 0, 0);
	set(5, 0, 0);
	assert_false(reservation_may_grow(&all, &held[4], LARGE));
	reservation_wait(&all, &held[4]);
	assert_true(reservation_may_grow(&all, &held[5], 100000));

	set(0, 0, 0);
	assert_false(reservation_may_grow(&all, &held[5], LARGE));
	assert_true(reservation_may_grow(&all, &held[4], LARGE));
}

static void test_greedy_user_holds_up_nobody_else(void **state)
{
	for (size_t i = 0; i < 4; i++)
		set(i, 1, LARGE);
	set(4, 1, 0);
	set(5, 2, 0);
	assert_false(reservation_may_grow(&all, &held[4], 100000));
	assert_true(reservation_may_grow(&all, &held[5], LARGE));
}

static void test_one_of_the_unfinished_requests_goes_on(void **state)
{
	for (size_t i = 0; i < 13; i++) {
		set(i, 1, 100);
		reservation_wait(&all, &held[i]);
	}
	assert_null(reservations_find_stalled(&all, UINT64_MAX));
	assert_true(reservation_may_grow(&all, &held[0], 200));
	set(0, 1, 200);
	assert_false(reservation_may_grow(&all, &held[1], 200));
	assert_true(reservation_may_grow(&all, &held[0], 400));
}

static void test_shortage_waits_only_for_memory_that_will_be_freed(void **state)
{
	set(0, 0, 10);
	assert_false(reservation_run_short(&all, &held[0], LARGE));

	set(1, 0, 10);
	assert_true(reservation_run_short(&all, &held[0], LARGE));
	assert_false(reservation_may_grow(&all, &held[0], LARGE));
	set(1, 0, 0);
	assert_true(reservation_may_grow(&all, &held[0], LARGE));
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
