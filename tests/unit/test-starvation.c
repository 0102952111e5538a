/* SPDX-License-Identifier: MIT */

/* When a group that does not get onto the PMU is closed, and when it is tried again. */

#include "daemon/source/starvation.h"
#include "tests/unit/unit.h"

/* Looks until the group is closed. Returns how long that took, or 0 if a minute did not do it. */
static uint64_t time_to_close(struct starvation *s, struct look look)
{
	for (look.now_ns = look.elapsed_ns; look.now_ns < 60 * NSEC_PER_SEC;
	     look.now_ns += look.elapsed_ns) {
		starvation_look(s, look);
		if (s->closed)
			return look.now_ns;
	}
	return 0;
}

static void test_a_group_that_never_runs_is_closed_within_a_second(void **state)
{
	struct look look = { .elapsed_ns = STARVATION_LOOK_NS, .n_groups = 4 };

	assert_in_range(time_to_close(&(struct starvation){ 0 }, look), 1, NSEC_PER_SEC);
}

static void test_many_groups_get_time_for_their_turn(void **state)
{
	struct look look = { .elapsed_ns = STARVATION_LOOK_NS, .n_groups = 64 };

	assert_true(time_to_close(&(struct starvation){ 0 }, look) > 64 * (10 * NSEC_PER_MSEC));
}

static void test_one_long_silence_proves_nothing(void **state)
{
	struct starvation s = { 0 };

	assert_true(starvation_look(&s, (struct look){ .elapsed_ns = 9 * NSEC_PER_SEC }));
	assert_false(s.closed);
	assert_false(starvation_look(&s, (struct look){ .elapsed_ns = 1, .ran = true }));
}

static void test_a_group_waits_out_pinned_events_unless_others_run(void **state)
{
	struct look look = { .elapsed_ns = STARVATION_LOOK_NS, .n_groups = 2 };

	assert_int_equal(time_to_close(&(struct starvation){ .has_run = true }, look), 0);
	look.others_ran = true;
	assert_true(time_to_close(&(struct starvation){ .has_run = true }, look) > 0);
}

static void test_it_is_reopened_when_there_is_room_and_else_seldom(void **state)
{
	struct starvation s = { 0 }, lucky;

	time_to_close(&s, (struct look){ .elapsed_ns = STARVATION_LOOK_NS, .n_groups = 1 });
	lucky = s;
	starvation_retry(&lucky, true, lucky.retry_ns);
	assert_false(lucky.closed);

	while (s.closed)
		starvation_retry(&s, false, s.retry_ns);
	assert_in_range(s.retry_ns, 500 * NSEC_PER_SEC, 520 * NSEC_PER_SEC);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_group_that_never_runs_is_closed_within_a_second),
		cmocka_unit_test(test_many_groups_get_time_for_their_turn),
		cmocka_unit_test(test_one_long_silence_proves_nothing),
		cmocka_unit_test(test_a_group_waits_out_pinned_events_unless_others_run),
		cmocka_unit_test(test_it_is_reopened_when_there_is_room_and_else_seldom),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
