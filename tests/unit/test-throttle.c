/* SPDX-License-Identifier: MIT */

#include "daemon/varlink/throttle.h"
#include "tests/unit/unit.h"

#define SECONDS 100

/* A connection that calls again as soon as it is answered. */
struct caller {
	uid_t uid;
	uint64_t cost_ns;
	unsigned n_answers;
	struct turn turn;
};

static void simulate(struct caller *callers, size_t n)
{
	struct throttle t = { 0 };

	for (struct caller *c = callers; c < callers + n; c++) {
		c->turn.userdata = c;
		assert_int_equal(throttle_enqueue(&t, c->uid, &c->turn), 0);
	}

	for (uint64_t now = 0, due; now < SECONDS * NSEC_PER_SEC;) {
		struct turn *turn = throttle_next(&t, now, &due);
		struct caller *c = turn ? turn->userdata : NULL;

		if (!c) {
			assert_in_range(due, now + 1, UINT64_MAX - 1);
			now = due;
			continue;
		}
		now += c->cost_ns;
		c->n_answers++;
		throttle_charge(&t, c->uid, now, c->cost_ns, 1);
		assert_int_equal(throttle_enqueue(&t, c->uid, turn), 0);
	}

	for (size_t i = 0; i < n; i++)
		throttle_cancel(&callers[i].turn);
	throttle_clear(&t);
}

/* The credit adds a second's worth, and rounding a few. */
#define assert_rate(n, per_second) \
	assert_in_range(n, SECONDS *(per_second), (SECONDS + 1) * (per_second) + 2)

static void test_cheap_calls_are_limited_by_number(void **state)
{
	struct caller c = { 1, NSEC_PER_USEC };

	simulate(&c, 1);
	assert_rate(c.n_answers, 100);
}

static void test_dear_calls_are_limited_by_time(void **state)
{
	struct caller c = { 1, 20 * NSEC_PER_MSEC };

	simulate(&c, 1);
	assert_rate(c.n_answers, 5);
}

static void test_more_connections_gain_nothing(void **state)
{
	struct caller c[11] = { [10] = { 2, NSEC_PER_USEC } };

	for (size_t i = 0; i < 10; i++)
		c[i] = (struct caller){ 1, NSEC_PER_USEC };
	simulate(c, 11);
	for (size_t i = 0; i < 10; i++)
		assert_rate(c[i].n_answers, 10);
	assert_rate(c[10].n_answers, 100);
}

static void test_many_users_share_three_shares_evenly(void **state)
{
	struct caller c[30];

	for (uid_t i = 0; i < ARRAY_SIZE(c); i++)
		c[i] = (struct caller){ i + 1, NSEC_PER_USEC };
	simulate(c, ARRAY_SIZE(c));
	for (size_t i = 0; i < ARRAY_SIZE(c); i++)
		assert_rate(c[i].n_answers, 10);
}

static void test_debt_outlasts_connections_and_is_then_forgotten(void **state)
{
	struct throttle t = { 0 };
	struct turn turn = { 0 };
	uint64_t due;

	throttle_charge(&t, 1, 0, 200 * NSEC_PER_MSEC, 1);
	assert_null(throttle_next(&t, 0, &due));
	assert_int_equal(due, UINT64_MAX);

	assert_int_equal(throttle_enqueue(&t, 1, &turn), 0);
	assert_null(throttle_next(&t, 0, &due));
	assert_int_equal(due, NSEC_PER_SEC);
	assert_ptr_equal(throttle_next(&t, due, &due), &turn);

	assert_null(throttle_next(&t, 2 * NSEC_PER_SEC, &due));
	assert_null(t.users);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_cheap_calls_are_limited_by_number),
		cmocka_unit_test(test_dear_calls_are_limited_by_time),
		cmocka_unit_test(test_more_connections_gain_nothing),
		cmocka_unit_test(test_many_users_share_three_shares_evenly),
		cmocka_unit_test(test_debt_outlasts_connections_and_is_then_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
