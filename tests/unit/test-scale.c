/* SPDX-License-Identifier: MIT */

#include "daemon/cgroup/scale.h"
#include "tests/unit/unit.h"

#define MS NSEC_PER_MSEC

struct meter {
	struct scaler scaler;
	struct tally total;
};

static uint64_t measure(struct meter *m, uint64_t raw, uint64_t enabled_ns, uint64_t running_ns)
{
	struct tally t = { .raw = raw, .enabled_ns = enabled_ns, .running_ns = running_ns };

	t.estimated = scaler_add(&m->scaler, &t, &m->total);
	tally_add(&m->total, &t);
	return m->total.raw + m->total.estimated;
}

static void close_interval(struct meter *m)
{
	scaler_close(&m->scaler, &m->total);
}

static void test_unmultiplexed_count_is_exact(void **state)
{
	struct meter m = { 0 };

	assert_int_equal(measure(&m, 12345, 7 * MS, 7 * MS), 12345);
	close_interval(&m);
	assert_int_equal(measure(&m, 1, 3, 3), 12346);
}

static void test_each_interval_has_its_own_rate(void **state)
{
	struct meter m = { 0 };

	assert_int_equal(measure(&m, 1000, 100 * MS, 25 * MS), 4000);
	close_interval(&m);

	/* Scaling the lifetime total would give 1,010 * 200 / 125 = 1,616: a step backwards. */
	assert_int_equal(measure(&m, 10, 100 * MS, 100 * MS), 4010);
}

static void test_unmeasured_time_is_carried_forward(void **state)
{
	struct meter m = { 0 };

	assert_int_equal(measure(&m, 0, 3 * MS, 0), 0);
	close_interval(&m);
	assert_int_equal(measure(&m, 500, MS, MS), 2000);
}

static void test_high_estimate_is_made_up_for(void **state)
{
	struct meter m = { 0 };

	assert_int_equal(measure(&m, 1000, 20 * MS, 10 * MS), 2000);
	assert_int_equal(measure(&m, 0, 30 * MS, 30 * MS), 2000);
	close_interval(&m);

	/* The first interval came to 1,250, and this one comes to 4,000. */
	assert_int_equal(measure(&m, 2000, 20 * MS, 10 * MS), 5250);
}

static void test_sliver_of_running_time_sets_no_rate(void **state)
{
	struct meter m = { 0 };

	measure(&m, 1000 * MS, 1000 * MS, 1000 * MS);
	close_interval(&m);
	assert_in_range(measure(&m, 5000, 10 * MS, 10), 1010 * MS, 1010 * MS + 10000);
}

static void test_light_cgroup_has_longer_intervals(void **state)
{
	struct meter m = { 0 };

	for (int second = 0; second < 9; second++) {
		measure(&m, 1000, MS, MS);
		close_interval(&m);
	}

	/* One slice that counts nothing says little about the three that were missed. */
	assert_int_equal(measure(&m, 0, 4 * MS, MS), 9000 + 2700);
}

static void test_starved_event_stops_growing(void **state)
{
	struct meter m = { 0 };

	measure(&m, 100, NSEC_PER_SEC, NSEC_PER_SEC);
	for (int second = 0; second < 100; second++) {
		close_interval(&m);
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
				close_interval(&m);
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
		cmocka_unit_test(test_unmeasured_time_is_carried_forward),
		cmocka_unit_test(test_high_estimate_is_made_up_for),
		cmocka_unit_test(test_sliver_of_running_time_sets_no_rate),
		cmocka_unit_test(test_light_cgroup_has_longer_intervals),
		cmocka_unit_test(test_starved_event_stops_growing),
		cmocka_unit_test(test_large_counts_do_not_overflow),
		cmocka_unit_test(test_bursts_are_unbiased),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
