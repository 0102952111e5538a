/* SPDX-License-Identifier: MIT */

#include "daemon/accounting/scale.h"
#include "tests/unit/unit.h"

#define MS NSEC_PER_MSEC

struct meter {
	struct scaler scaler;
	struct tally total;
	uint64_t now_ns;
};

static uint64_t measure(struct meter *m, uint64_t raw, uint64_t enabled_ns, uint64_t running_ns)
{
	struct tally t = { .raw = raw, .enabled_ns = enabled_ns, .running_ns = running_ns };

	t.estimated = scaler_add(&m->scaler, &t, &m->total, m->now_ns);
	tally_add(&m->total, &t);
	return m->total.raw + m->total.estimated;
}

static void wait_seconds(struct meter *m, unsigned seconds)
{
	m->now_ns += seconds * NSEC_PER_SEC;
}

static void test_unmultiplexed_count_is_exact(void **state)
{
	struct meter m = { 0 };

	assert_int_equal(measure(&m, 12345, 7 * MS, 7 * MS), 12345);
	wait_seconds(&m, 1);
	assert_int_equal(measure(&m, 1, 3, 3), 12346);
}

static void test_each_interval_has_its_own_rate(void **state)
{
	struct meter m = { 0 };

	assert_int_equal(measure(&m, 1000, 100 * MS, 25 * MS), 4000);
	wait_seconds(&m, 1);

	/* Scaling the lifetime total would give 1,010 * 200 / 125 = 1,616: a step backwards. */
	assert_int_equal(measure(&m, 10, 100 * MS, 100 * MS), 4010);
}

static void test_first_slice_is_made_up_for(void **state)
{
	struct meter m = { 0 };

	assert_int_equal(measure(&m, 0, 3 * MS, 0), 0);
	wait_seconds(&m, 1);

	/* Not where the event counted all the time, and by no more than was missed now. */
	assert_int_equal(measure(&m, 500, MS, MS), 500);
	assert_int_equal(measure(&m, 500, 3 * MS, MS), 1000 + 1000 + 1000);
	assert_int_equal(measure(&m, 500, 3 * MS, MS), 3500 + 1000 + 500);
	assert_int_equal(measure(&m, 500, 3 * MS, MS), 5500 + 1000);
}

static void test_time_missed_long_ago_is_never_added(void **state)
{
	struct meter old = { 0 }, starved = { 0 }, pinned = { 0 };

	measure(&old, 0, 3 * MS, 0);
	wait_seconds(&old, 6);
	assert_int_equal(measure(&old, 500, 2 * MS, MS), 1000);

	measure(&starved, 0, 200 * MS, 0);
	assert_int_equal(measure(&starved, 500, 2 * MS, MS), 1000);

	measure(&pinned, 50, 50 * MS, 50 * MS);
	assert_int_equal(measure(&pinned, 0, 3000 * MS, 0), 50 + 1000);
	assert_int_equal(measure(&pinned, 2500, 50 * MS, 25 * MS), 1050 + 5000);
}

static void test_high_estimate_does_not_lower_later_ones(void **state)
{
	struct meter m = { 0 };

	assert_int_equal(measure(&m, 1000, 20 * MS, 10 * MS), 2000);
	assert_int_equal(measure(&m, 0, 30 * MS, 30 * MS), 2000);
	assert_int_equal(measure(&m, 2000, 20 * MS, 10 * MS), 6000);
}

static void test_old_sample_yields_to_a_short_new_one(void **state)
{
	struct meter m = { 0 };

	measure(&m, 1000000, 100 * MS, 100 * MS);
	wait_seconds(&m, 60);
	assert_int_equal(measure(&m, 10, 4 * MS, MS), 1000000 + 40);
}

static void test_rare_event_is_not_rounded_away(void **state)
{
	struct meter m = { 0 };

	measure(&m, 1, 10 * MS, 10 * MS);
	for (int i = 0; i < 999; i++)
		measure(&m, 0, MS, 0);
	assert_int_equal(measure(&m, 0, MS, 0), 1 + 100);
}

static void test_sliver_of_running_time_sets_no_rate(void **state)
{
	struct meter m = { 0 };

	measure(&m, 1000 * MS, 1000 * MS, 1000 * MS);
	wait_seconds(&m, 1);
	assert_in_range(measure(&m, 5000, 10 * MS, 10), 1010 * MS, 1010 * MS + 10000);
}

static void test_light_cgroup_has_longer_intervals(void **state)
{
	struct meter m = { 0 };

	for (int second = 0; second < 9; second++) {
		measure(&m, 1000, MS, MS);
		wait_seconds(&m, 1);
	}

	/* One slice that counts nothing says little about the three that were missed. */
	assert_int_equal(measure(&m, 0, 4 * MS, MS), 9000 + 2700);
}

static void test_starved_event_stops_growing(void **state)
{
	struct meter m = { 0 };

	measure(&m, 100, NSEC_PER_SEC, NSEC_PER_SEC);
	for (int second = 0; second < 100; second++) {
		wait_seconds(&m, 1);
		assert_int_equal(measure(&m, 0, NSEC_PER_SEC, 0), 200);
	}
}

static void test_large_counts_do_not_overflow(void **state)
{
	struct meter m = { 0 };

	assert_int_equal(measure(&m, UINT64_C(1) << 50, UINT64_C(1) << 49, UINT64_C(1) << 47),
			 UINT64_C(1) << 52);
}

/* Short bursts of varying rate, each seen or missed whole, and read after every one. */
static void test_bursts_are_unbiased(void **state)
{
	uint64_t seed = 1, truth = 0, estimate = 0;

	for (int run = 0; run < 200; run++) {
		struct meter m = { 0 };
		uint64_t value = 0;

		for (int burst = 0; burst < 500; burst++) {
			uint64_t ns = 20000 + random_below(&seed, 200000);
			uint64_t count = ns * (80 + random_below(&seed, 41)) / 100;
			bool seen = random_below(&seed, 5) < 2;
			uint64_t next = measure(&m, seen ? count : 0, ns, seen ? ns : 0);

			assert_true(next >= value);
			value = next;
			truth += count;
			if (random_below(&seed, 3) == 0)
				wait_seconds(&m, 1);
		}
		estimate += value;
	}
	assert_in_range(estimate, truth - truth / 500, truth + truth / 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_unmultiplexed_count_is_exact),
		cmocka_unit_test(test_each_interval_has_its_own_rate),
		cmocka_unit_test(test_first_slice_is_made_up_for),
		cmocka_unit_test(test_time_missed_long_ago_is_never_added),
		cmocka_unit_test(test_high_estimate_does_not_lower_later_ones),
		cmocka_unit_test(test_old_sample_yields_to_a_short_new_one),
		cmocka_unit_test(test_rare_event_is_not_rounded_away),
		cmocka_unit_test(test_sliver_of_running_time_sets_no_rate),
		cmocka_unit_test(test_light_cgroup_has_longer_intervals),
		cmocka_unit_test(test_starved_event_stops_growing),
		cmocka_unit_test(test_large_counts_do_not_overflow),
		cmocka_unit_test(test_bursts_are_unbiased),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
