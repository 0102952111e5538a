/* SPDX-License-Identifier: MIT */

#include "daemon/varlink/user.h"
#include "tests/unit/unit.h"

#define SECONDS 100

/* A connection that calls again as soon as it is answered. */
struct caller {
	uid_t uid;
	uint64_t cost_ns;
	unsigned n_answers;
	struct turn turn;
	struct user *user;
};

static struct user *connect_as(struct users *all, uid_t uid, uint64_t now)
{
	struct user *user = users_get(all, &(struct peer){ uid }, now);

	assert_non_null(user);
	user_charge(user, RESOURCE_CONNECTIONS, 1);
	return user;
}

static void simulate(struct caller *callers, size_t n)
{
	struct users all = { 0 };

	for (struct caller *c = callers; c < callers + n; c++) {
		c->turn.userdata = c;
		c->user = connect_as(&all, c->uid, 0);
		user_enqueue(c->user, &c->turn);
	}

	for (uint64_t now = 0, due; now < SECONDS * NSEC_PER_SEC;) {
		struct turn *turn = users_next_turn(&all, now, &due);
		struct caller *c = turn ? turn->userdata : NULL;

		if (!c) {
			assert_in_range(due, now + 1, UINT64_MAX - 1);
			now = due;
			continue;
		}
		now += c->cost_ns;
		c->n_answers++;
		user_charge_time(c->user, now, c->cost_ns, 1);
		user_enqueue(c->user, turn);
	}

	for (size_t i = 0; i < n; i++)
		turn_cancel(&callers[i].turn);
	users_clear(&all);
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
	struct users all = { 0 };
	struct turn turn = { 0 };
	struct user *user = connect_as(&all, 1, 0);
	uint64_t due;

	user_charge_time(user, 0, 200 * NSEC_PER_MSEC, 1);
	user_charge(user, RESOURCE_CONNECTIONS, -1);
	assert_null(users_next_turn(&all, 0, &due));
	assert_int_equal(due, UINT64_MAX);

	user = connect_as(&all, 1, 0);
	user_enqueue(user, &turn);
	assert_null(users_next_turn(&all, 0, &due));
	assert_int_equal(due, NSEC_PER_SEC);
	assert_ptr_equal(users_next_turn(&all, due, &due), &turn);

	assert_null(users_next_turn(&all, 2 * NSEC_PER_SEC, &due));
	user_charge(user, RESOURCE_CONNECTIONS, -1);
	users_get(&all, &(struct peer){ .privileged = true }, 2 * NSEC_PER_SEC);
	assert_null(map_next(&all.others, NULL));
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
