/* SPDX-License-Identifier: MIT */

#include "daemon/accounting/cpu-table.h"
#include "tests/unit/charging.h"
#include "tests/unit/unit.h"

#define N_CPUS 300
#define N_SLOTS 6

struct model {
	struct tally tallies[N_CPUS][N_SLOTS];
};

static void assert_matches(const struct cpu_table *t, const struct model *m)
{
	_cleanup_(cpu_tallies_clear) struct cpu_tallies unpacked = { 0 };

	assert_true(!t->data || cpu_table_is_valid(t, cpu_table_size(t), N_CPUS));
	assert_int_equal(cpu_table_unpack(t, &unpacked), 0);
	for (unsigned cpu = 0; cpu < N_CPUS; cpu++)
		for (unsigned slot = 0; slot < N_SLOTS; slot++) {
			struct tallies counts = cpu_tallies_get(&unpacked, cpu);
			struct tally found = tallies_get(&counts, slot);

			assert_memory_equal(&found, &m->tallies[cpu][slot], sizeof(found));
		}
}

static uint64_t of_any_length(uint64_t *seed, unsigned max_bits)
{
	return random_below(seed, UINT64_C(1) << random_below(seed, max_bits + 1));
}

static void add_random(struct cpu_table *t, struct model *m, uint64_t *seed, unsigned max_bits)
{
	struct tally tallies[N_SLOTS];
	struct tallies counts = { random_below(seed, N_SLOTS + 1), tallies };
	unsigned cpu = (unsigned)random_below(seed, 12) * (N_CPUS / 12);

	for (size_t slot = 0; slot < counts.n_slots; slot++) {
		uint64_t running_ns = of_any_length(seed, MIN(max_bits, 54));

		tallies[slot].raw = of_any_length(seed, max_bits);
		tallies[slot].estimated = of_any_length(seed, max_bits);
		tallies[slot].enabled_ns = running_ns + of_any_length(seed, MIN(max_bits, 54));
		tallies[slot].running_ns = running_ns;
		tally_add(&m->tallies[cpu][slot], &tallies[slot]);
	}
	assert_int_equal(cpu_table_add(t, cpu, &counts), 0);
}

static void test_random_changes_match_a_model(void **state)
{
	_cleanup_(cpu_table_clear) struct cpu_table t = { 0 };
	static struct model m;
	uint64_t seed = 5;

	for (unsigned round = 0; round < 640; round++) {
		_cleanup_(cpu_table_clear) struct cpu_table other = { 0 };
		unsigned choice = (unsigned)random_below(&seed, 10), max_bits = round / 10;

		if (choice < N_SLOTS && round % 4 == 0) {
			unsigned from =
				round % 8 ? NO_SLOT : (unsigned)random_below(&seed, N_SLOTS);

			assert_int_equal(cpu_table_remap(&t, SLOT_MAP(choice, from)), 0);
			for (unsigned cpu = 0; cpu < N_CPUS; cpu++)
				m.tallies[cpu][choice] = tallies_get(
					&(struct tallies){ N_SLOTS, m.tallies[cpu] }, from);
		} else if (choice == 9) {
			for (int i = 0; i < 5; i++)
				add_random(&other, &m, &seed, max_bits);
			assert_int_equal(cpu_table_merge(&t, &other), 0);
		} else {
			add_random(&t, &m, &seed, max_bits);
		}
		assert_matches(&t, &m);
	}
}

static void test_times_that_agree_take_no_room(void **state)
{
	_cleanup_(cpu_table_clear) struct cpu_table t = { 0 };
	struct tally tallies[] = { { 100, 0, 30000, 30000 },
				   { 0, 0, 30000, 30000 },
				   { 1 << 20, 5, 300, 200 } };

	assert_int_equal(cpu_table_add(&t, 271, &(struct tallies){ 3, tallies }), 0);
	assert_int_equal(cpu_table_remap(&t, SLOT_MAP(2, NO_SLOT)), 0);

	/* The CPU's number, one count and one time. */
	assert_int_equal(t.n_rows, 1);
	assert_int_equal(t.row_size, 2 + 1 + 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_random_changes_match_a_model),
		cmocka_unit_test(test_times_that_agree_take_no_room),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
