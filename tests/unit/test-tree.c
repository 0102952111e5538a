/* SPDX-License-Identifier: MIT */

#include "bpf/journal.h"
#include "daemon/cgroup/tree.h"
#include "tests/unit/charging.h"
#include "tests/unit/unit.h"

#define N_CPUS 3
#define MINUTE (60 * NSEC_PER_SEC)

static int setup(void **state)
{
	return tree_new((struct tree **)state);
}

static int teardown(void **state)
{
	tree_free(*state);
	return 0;
}

static struct cgroup *add(struct tree *tree, uint64_t parent, uint64_t id, const char *name)
{
	struct cgroup *cgroup;

	assert_int_equal(tree_add(tree,
				  &(struct cgroup_birth){ id, tree_find(tree, parent), 0, name }, 0,
				  &cgroup),
			 0);
	return cgroup;
}

static void charge_sample(struct tree *tree, uint64_t owner, uint64_t parent, unsigned cpu,
			  struct tally tally)
{
	struct sample sample = { .multiplexed = true, .tally = tally };
	struct charge charge = { owner, parent, 1, &sample };

	assert_int_equal(charge_tree(tree, (struct batch){ cpu }, &charge), 0);
}

static void charge(struct tree *tree, uint64_t owner, unsigned cpu, uint64_t count)
{
	charge_sample(tree, owner, 0, cpu, (struct tally){ count, 0, 10, 10 });
}

static uint64_t value_of(const struct tallies *counts)
{
	return tallies_get(counts, 0).raw + tallies_get(counts, 0).estimated;
}

/* Also checks that the CPUs add up to it. */
static uint64_t total(const struct cgroup *cgroup, bool by_path)
{
	_cleanup_(cpu_tallies_clear) struct cpu_tallies per_cpu = { 0 };
	_cleanup_(tallies_clear) struct tallies sum = { 0 };
	uint64_t over_cpus = 0;

	assert_int_equal(cgroup_sum(cgroup, by_path, &sum), 0);
	assert_int_equal(cgroup_sum_per_cpu(cgroup, by_path, &per_cpu), 0);
	for (size_t cpu = 0; cpu < per_cpu.n_cpus; cpu++)
		over_cpus += value_of(&per_cpu.by_cpu[cpu]);
	assert_int_equal(over_cpus, value_of(&sum));
	return over_cpus;
}

static size_t expire_all(struct tree *tree)
{
	tree_settle(tree, UINT64_MAX);
	return tree_tick(tree, UINT64_MAX, 0);
}

static void test_any_depth_rolls_up(void **state)
{
	struct tree *tree = *state;

	for (uint64_t id = 2; id <= 2000; id++)
		add(tree, id - 1, id, "d");
	charge(tree, 2000, 0, 7);
	assert_int_equal(total(tree_find_path(tree, "/d"), false), 7);

	tree_remove(tree, tree_find(tree, 2), 0);
	assert_int_equal(expire_all(tree), 1999);
	assert_int_equal(total(tree->root, false), 7);
}

static void test_unknown_owner_goes_to_its_parent_or_is_lost(void **state)
{
	struct tree *tree = *state;
	struct cgroup *p = add(tree, 1, 2, "p");

	charge_sample(tree, 99, 2, 0, (struct tally){ .raw = 5 });
	charge_sample(tree, 99, 98, 0, (struct tally){ .raw = 30 });
	charge(tree, OWNER_LOST, 0, 200);
	charge(tree, OWNER_IDLE, 0, 1000);

	assert_int_equal(total(p, false), 5);
	assert_int_equal(total(tree->root, false), 5);
	assert_int_equal(value_of(&tree->lost.total), 230);
	assert_int_equal(value_of(&tree->idle.total), 1000);
}

static void test_reused_path_is_a_new_cgroup_in_one_series(void **state)
{
	struct tree *tree = *state;
	struct cgroup *old = add(tree, 1, 2, "p"), *new;

	charge(tree, 2, 0, 100);
	new = add(tree, 1, 3, "p");
	charge(tree, 3, 1, 5);

	assert_true(old->removed);
	assert_ptr_equal(tree_find_path(tree, "/p"), new);
	assert_int_equal(total(new, false), 5);
	assert_int_equal(total(new, true), 105);

	assert_int_equal(expire_all(tree), 1);
	assert_int_equal(total(new, true), 105);
}

static void test_late_notice_does_not_displace_a_newer_cgroup(void **state)
{
	struct tree *tree = *state;
	struct cgroup *new = add(tree, 1, 9, "p"), *old = add(tree, 1, 4, "p");

	assert_true(old->removed);
	assert_false(new->removed);
	assert_ptr_equal(tree_find_path(tree, "/p"), new);
}

static void test_removed_cgroup_stays_for_its_time(void **state)
{
	struct tree *tree = *state;

	tree_remove(tree, add(tree, 1, 2, "p"), 100);
	charge(tree, 2, 0, 3);
	tree_settle(tree, 100);

	assert_int_equal(tree_tick(tree, 100 + MINUTE, MINUTE), 0);
	assert_int_equal(total(tree_find_path(tree, "/p"), false), 3);
	assert_int_equal(tree_tick(tree, 101 + MINUTE, MINUTE), 1);
	assert_null(tree_find_path(tree, "/p"));
}

static void test_removed_cgroups_past_the_limit_expire_early(void **state)
{
	struct tree *tree = *state;

	tree_set_limit(tree, 100);
	for (uint64_t id = 2; id < 2 + 110; id++)
		tree_remove(tree, add(tree, 1, id, "job"), 0);
	tree_settle(tree, 0);

	assert_int_equal(tree_tick(tree, NSEC_PER_SEC / 2, MINUTE), 0);
	assert_int_equal(tree_tick(tree, 2 * NSEC_PER_SEC, MINUTE), 10);
	assert_non_null(tree_find(tree, 101));
	assert_null(tree_find(tree, 102));
}

static void test_users_leave_room_for_root(void **state)
{
	struct tree *tree = *state;
	size_t tracked[6] = { 0 };
	uint64_t id = 2;

	tree_set_limit(tree, 100);
	for (uid_t uid = ARRAY_SIZE(tracked); uid-- > 0;)
		for (int i = 0; i < 50; i++, id++) {
			struct cgroup *cgroup;
			char name[32];

			snprintf(name, sizeof(name), "%ju", (uintmax_t)id);
			assert_int_equal(
				tree_add(tree, &(struct cgroup_birth){ id, tree->root, uid, name },
					 0, &cgroup),
				0);
			tracked[uid] += cgroup->tracked;
		}
	assert_memory_equal(tracked, ((size_t[]){ 25, 0, 0, 25, 25, 25 }), sizeof(tracked));

	add(tree, id - 1, id, "below-untracked");
	charge(tree, id, 0, 9);
	assert_int_equal(total(tree->root, false), 9);
	assert_null(tree_find_path(tree, "/below-untracked"));
}

static void test_parent_estimates_a_job_that_was_never_measured(void **state)
{
	struct tree *tree = *state;
	struct cgroup *p = add(tree, 1, 2, "p"), *missed = add(tree, 2, 4, "missed");

	add(tree, 2, 3, "seen");
	charge_sample(tree, 3, 2, 0, (struct tally){ 1000, 0, 100, 100 });
	charge_sample(tree, 4, 2, 1, (struct tally){ 0, 0, 300, 0 });
	assert_int_equal(total(p, false), 4000);
	assert_int_equal(total(missed, false), 0);
}

static void test_first_job_waits_for_its_siblings_rate(void **state)
{
	struct tree *tree = *state;
	struct cgroup *p = add(tree, 1, 2, "p");

	charge_sample(tree, 1, 0, 0, (struct tally){ 1, 0, 100, 100 });
	add(tree, 2, 3, "missed");
	charge_sample(tree, 3, 2, 0, (struct tally){ 0, 0, 300, 0 });

	add(tree, 2, 4, "seen");
	charge_sample(tree, 4, 2, 0, (struct tally){ 1000, 0, 400, 100 });
	assert_int_equal(total(p, false), 7000);
}

static void test_parent_does_not_add_what_a_job_makes_up_for(void **state)
{
	struct tree *tree = *state;
	struct cgroup *p = add(tree, 1, 2, "p"), *job = add(tree, 2, 4, "job");

	add(tree, 2, 3, "seen");
	charge_sample(tree, 3, 2, 0, (struct tally){ 1000, 0, 100, 100 });
	charge_sample(tree, 4, 2, 0, (struct tally){ 0, 0, 300, 0 });
	charge_sample(tree, 4, 2, 1, (struct tally){ 1000, 0, 400, 100 });
	assert_int_equal(total(job, false), 7000);
	assert_int_equal(total(p, false), 8000);
}

/* A job counts nothing in its first and last tenth, and a turn on the PMU starts or ends in it. */
static void test_parent_of_jobs_seen_in_part_is_unbiased(void **state)
{
	struct tree *tree = *state;
	struct cgroup *p = add(tree, 1, 2, "p");
	uint64_t seed = 1, n = 2000, sum = 0, us = NSEC_PER_USEC;

	for (uint64_t id = 3; id < 3 + n; id++) {
		uint64_t turn = 1 + random_below(&seed, 2000), seen = MIN(1000, turn);
		uint64_t count = MIN(800, MAX(seen, 100) - 100);
		struct cgroup *job = add(tree, 2, id, "job");

		if (random_below(&seed, 4) == 0)
			seen = count = 0;
		charge_sample(tree, id, 2, 0, (struct tally){ count, 0, 1000 * us, seen * us });
		sum += total(job, false);
		assert_true(total(p, false) >= sum);
	}
	assert_in_range(total(p, false), 800 * n * 99 / 100, 800 * n * 101 / 100);
}

static void test_nameless_cgroup_keeps_its_counts_until_it_is_named(void **state)
{
	struct tree *tree = *state;
	struct cgroup *p = add(tree, 1, 2, "p"), *old = add(tree, 2, 3, "job");
	struct cgroup *job = add(tree, 2, 4, ""), *leaf = add(tree, 4, 5, "leaf");

	charge(tree, 5, 0, 7);
	assert_int_equal(total(p, false), 7);
	assert_int_equal(tree_promote(tree, leaf, 0), -EAGAIN);
	assert_int_equal(tree_promote(tree, job, 0), -EAGAIN);

	tree_remove(tree, old, 0);
	assert_true(tree_may_have_successor(tree, old, false));

	assert_int_equal(cgroup_set_name(job, "job"), 0);
	assert_int_equal(tree_promote(tree, job, 0), 0);
	assert_int_equal(tree_promote(tree, leaf, 0), 0);
	assert_int_equal(total(tree_find_path(tree, "/p/job/leaf"), false), 7);
	assert_false(tree_may_have_successor(tree, old, false));
	assert_int_equal(tree->n_untracked, 0);
}

static void test_child_of_a_cgroup_that_is_gone_counts_for_it(void **state)
{
	struct tree *tree = *state;
	struct cgroup *p = add(tree, 1, 2, "p");

	tree_remove(tree, add(tree, 2, 3, "job"), 0);
	add(tree, 3, 4, "a");
	assert_true(add(tree, 4, 5, "b")->removed);
	charge(tree, 5, 0, 7);
	assert_int_equal(total(p, false), 7);
	assert_int_equal(expire_all(tree) + expire_all(tree) + expire_all(tree), 3);
}

static void test_full_table_tracks_a_path_that_it_has(void **state)
{
	struct tree *tree = *state;
	struct cgroup *old = add(tree, 1, 2, "service"), *new;

	tree_set_limit(tree, 1);
	tree_remove(tree, old, 0);
	assert_true(add(tree, 1, 3, "filler")->tracked);
	assert_false(add(tree, 1, 4, "other")->tracked);
	assert_false(tree_may_have_successor(tree, old, false));
	assert_true(tree_may_have_successor(tree, old, true));

	new = add(tree, 1, 5, "service");
	assert_ptr_equal(tree_find_path(tree, "/service"), new);
}

static void test_loss_marks_the_cgroups_that_could_have_run(void **state)
{
	struct tree *tree = *state;
	struct cgroup *old = add(tree, 1, 2, "old"), *lately = add(tree, 1, 3, "p"), *later;

	tree_remove(tree, old, 0);
	tree_remove(tree, lately, MINUTE);
	tree_note_loss(tree, LOSS_JOURNAL_FULL, MINUTE);
	later = add(tree, 1, 4, "p");
	tree_note_loss(tree, LOSS_UNCORE, 0);

	assert_int_equal(cgroup_sum_losses(tree->root, false), 2);
	assert_int_equal(cgroup_sum_losses(old, false), 0);
	assert_int_equal(cgroup_sum_losses(lately, false), 1);
	assert_int_equal(cgroup_sum_losses(later, false), 0);
	expire_all(tree);
	assert_int_equal(cgroup_sum_losses(later, true), 1);
}

static void test_reset_slot_forgets_everywhere(void **state)
{
	struct tree *tree = *state;

	add(tree, 1, 2, "p");
	charge(tree, 2, 0, 100);
	add(tree, 1, 3, "p");
	expire_all(tree);
	charge(tree, OWNER_IDLE, 0, 1);

	assert_int_equal(tree_remap(tree, SLOT_MAP(0, NO_SLOT)), 0);
	assert_int_equal(total(tree_find(tree, 3), true), 0);
	assert_int_equal(total(tree->root, false), 0);
	assert_int_equal(value_of(&tree->idle.total), 0);
}

/* The model is a flat array by id, which forgets nothing. */
struct model {
	uint64_t parent[3000], own[3000];
	uint64_t n;
};

static void check_model(const struct tree *tree, const struct model *m)
{
	uint64_t subtree[ARRAY_SIZE(m->own)] = { 0 };
	size_t n_live = 0, n_removed = 0;

	for (uint64_t id = m->n; id > 0; id--) {
		const struct cgroup *cgroup = tree_find(tree, id);

		subtree[id] += m->own[id];
		subtree[m->parent[id]] += subtree[id];
		if (!cgroup)
			continue;

		assert_int_equal(total(cgroup, false), subtree[id]);
		assert_true(cgroup->removed || tree_find_path(tree, cgroup->path) == cgroup);
		*(cgroup->removed ? &n_removed : &n_live) += 1;
	}
	assert_int_equal(tree->n_live, n_live);
	assert_int_equal(tree->n_removed, n_removed);
}

static void test_random_changes_match_a_model(void **state)
{
	static struct model m = { .n = 1 };
	struct tree *tree = *state;
	uint64_t seed = 7;

	for (uint64_t now = 1; m.n + 1 < ARRAY_SIZE(m.own) && now < 20000; now++) {
		uint64_t id = random_below(&seed, 8) ? m.n - random_below(&seed, MIN(m.n, 30)) : 1;
		struct cgroup *cgroup = tree_find(tree, id);
		uint64_t choice = random_below(&seed, 20), count = random_below(&seed, 1000);

		if (!cgroup)
			continue;

		if (choice < 8 && !cgroup->removed) {
			m.parent[++m.n] = id;
			assert_int_equal(tree_add(tree,
						  &(struct cgroup_birth){ m.n, cgroup, 0,
									  &"abc"[count % 3] },
						  now, NULL),
					 0);
		} else if (choice < 18) {
			m.own[id] += count;
			charge(tree, id, (unsigned)(count % N_CPUS), count);
		} else if (choice == 18 && id != 1) {
			tree_remove(tree, cgroup, now);
		} else {
			tree_settle(tree, now);
			tree_tick(tree, now + MINUTE - 100, MINUTE);
			check_model(tree, &m);
		}
	}
	assert_true(m.n > 1000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_any_depth_rolls_up),
		TEST(test_unknown_owner_goes_to_its_parent_or_is_lost),
		TEST(test_reused_path_is_a_new_cgroup_in_one_series),
		TEST(test_late_notice_does_not_displace_a_newer_cgroup),
		TEST(test_removed_cgroup_stays_for_its_time),
		TEST(test_removed_cgroups_past_the_limit_expire_early),
		TEST(test_users_leave_room_for_root),
		TEST(test_parent_estimates_a_job_that_was_never_measured),
		TEST(test_first_job_waits_for_its_siblings_rate),
		TEST(test_parent_does_not_add_what_a_job_makes_up_for),
		TEST(test_parent_of_jobs_seen_in_part_is_unbiased),
		TEST(test_nameless_cgroup_keeps_its_counts_until_it_is_named),
		TEST(test_child_of_a_cgroup_that_is_gone_counts_for_it),
		TEST(test_full_table_tracks_a_path_that_it_has),
		TEST(test_loss_marks_the_cgroups_that_could_have_run),
		TEST(test_reset_slot_forgets_everywhere),
		TEST(test_random_changes_match_a_model),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
