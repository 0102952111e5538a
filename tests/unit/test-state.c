/* SPDX-License-Identifier: MIT */

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/state/logfile.h"
#include "tests/unit/charging.h"
#include "tests/unit/unit.h"

#define N_CPUS 3

/* A tree whose changes go into a log, as the daemon's do. */
struct world {
	struct tree *tree;
	struct buffer log;
	struct logfile file;
	uint64_t seed, last_id, now;
};

struct restored {
	struct tree *tree;
	struct counters counters;
	struct drain_mark marks[N_CPUS];
};

static void on_added(struct cgroup *cgroup, void *log)
{
	record_added(log, cgroup);
}

static void on_promoted(struct cgroup *cgroup, void *log)
{
	record_promoted(log, cgroup);
}

static void on_lost(enum loss loss, uint64_t since_ns, void *log)
{
	record_loss(log, loss, since_ns);
}

static void on_removed(struct cgroup *cgroup, void *log)
{
	record_removed(log, cgroup);
}

static void on_expired(struct cgroup *cgroup, void *log)
{
	record_forgotten(log, cgroup);
}

static void on_booked(const struct batch *batch, uint64_t id, const struct charge *charge)
{
	record_charged(batch->userdata, id, batch->cpu, charge);
}

static void book(struct world *w, unsigned cpu, struct charge *charge)
{
	assert_int_equal(
		charge_tree(w->tree, (struct batch){ cpu, w->now, on_booked, &w->log }, charge), 0);
}

static void commit(struct world *w, bool snapshot)
{
	if (snapshot) {
		buffer_clear(&w->log);
		assert_int_equal(logfile_snapshot(&w->file, &w->log, w->tree), 0);
	} else {
		assert_int_equal(logfile_append(&w->file, &w->log), 0);
	}
	buffer_clear(&w->log);
}

static int setup(void **state)
{
	struct world *w = calloc(1, sizeof(*w));

	assert_non_null(w);
	*w = (struct world){ .file.fd = memfd_create("log", 0), .seed = 3, .last_id = 1 };
	assert_int_equal(tree_new(&w->tree), 0);
	tree_set_limit(w->tree, 24);
	w->tree->observer = (struct tree_observer){ on_added,   on_promoted, on_removed,
						    on_expired, on_lost,     &w->log };
	assert_int_equal(logfile_format(&w->file), 0);
	commit(w, true);
	*state = w;
	return 0;
}

static int teardown(void **state)
{
	struct world *w = *state;

	tree_free(w->tree);
	buffer_clear(&w->log);
	close(w->file.fd);
	free(w);
	return 0;
}

static void change(struct world *w)
{
	static const char *const names[] = { "a", "b", "\xff%FF", "" };
	uint64_t id = w->last_id - random_below(&w->seed, MIN(w->last_id, 20));
	struct cgroup *cgroup = tree_find(w->tree, id) ?: w->tree->root;
	uint64_t choice = random_below(&w->seed, 23), n = random_below(&w->seed, 1 << 20);
	struct sample samples[] = {
		{ 0, false, { n, 0, n + 1, n + 1 } },
		{ 2, true, { n % 2 * n, 0, n + 1, n % 2 * n / 2 } },
	};

	w->now += NSEC_PER_SEC / 10;
	if (choice < 6) {
		struct cgroup_birth birth = { ++w->last_id,
					      cgroup->removed && n % 5 ? w->tree->root : cgroup,
					      (uid_t)(n % 2), names[n / 2 % 4] };

		assert_int_equal(tree_add(w->tree, &birth, w->now, NULL), 0);
	} else if (choice == 6) {
		assert_true(cgroup_set_names(cgroup, "web\0nginx", 1 + n % 10) >= 0);
		record_named(&w->log, cgroup);
	} else if (choice < 17) {
		book(w, (unsigned)(n % N_CPUS),
		     &(struct charge){ n % 9 ? id : OWNER_IDLE, 0, 2, samples });
	} else if (choice == 17 && cgroup->parent) {
		tree_remove(w->tree, cgroup, w->now);
	} else if (choice == 18 && w->tree->pending[n % 2]) {
		assert_int_equal(cgroup_set_name(w->tree->pending[n % 2], names[n % 3]), 0);
		(void)tree_promote(w->tree, w->tree->pending[n % 2], w->now);
	} else if (choice == 19) {
		tree_note_loss(w->tree, n % N_LOSSES, w->now);
	} else if (choice == 20 && n % 4 == 0) {
		struct slot_map map = slot_map_of(1, n % 3 ? 2 : NO_SLOT);

		record_remapped(&w->log, &map);
		assert_int_equal(tree_remap(w->tree, &map), 0);
	} else {
		tree_settle(w->tree, w->now);
		tree_tick(w->tree, w->now, 5 * NSEC_PER_SEC);
	}
}

static void restored_clear(struct restored *r)
{
	tree_free(r->tree);
	counters_clear(&r->counters);
}

static int load(int fd, struct restored *r)
{
	struct logfile file = { .fd = fd };
	uint64_t version;

	assert_int_equal(tree_new(&r->tree), 0);
	return logfile_load(&file, &(struct replay){ r->tree, &r->counters, N_CPUS, r->marks },
			    &version);
}

static void describe_tallies(struct buffer *text, struct tallies counts)
{
	for (unsigned slot = 0; slot < 3; slot++) {
		struct tally t = tallies_get(&counts, slot);

		buffer_printf(text, " %ju+%ju,%ju/%ju", (uintmax_t)t.raw, (uintmax_t)t.estimated,
			      (uintmax_t)t.running_ns, (uintmax_t)t.enabled_ns);
	}
}

/* All that a reader could see. */
static char *describe(const struct tree *tree)
{
	struct buffer text = { 0 };

	for (enum loss loss = 0; loss < N_LOSSES; loss++)
		buffer_printf(&text, " %ju", (uintmax_t)tree->losses[loss]);
	describe_tallies(&text, tree->idle.total);
	describe_tallies(&text, tree->lost.total);
	SUBTREE_FOREACH(cgroup, tree->root) {
		_cleanup_(cpu_tallies_clear) struct cpu_tallies by_path = { 0 };

		buffer_printf(&text, "\n%ju %s %u %d %d %ju", (uintmax_t)cgroup->id,
			      cgroup->tracked ? cgroup->path : "", cgroup->creator, cgroup->tracked,
			      cgroup->pending, (uintmax_t)cgroup->removed_ns);
		buffer_printf(&text, " %ju %ju", (uintmax_t)cgroup->first_id,
			      (uintmax_t)cgroup_sum_losses(cgroup, true));
		for (size_t i = 0; i < cgroup->names_size; i++)
			buffer_putc(&text, (char)(cgroup->names[i] ?: '|'));
		describe_tallies(&text, cgroup->account.total);
		assert_int_equal(cgroup_sum_per_cpu(cgroup, true, &by_path), 0);
		for (unsigned cpu = 0; cpu < N_CPUS; cpu++)
			describe_tallies(&text, cpu_tallies_get(&by_path, cpu));
	}
	return buffer_take(&text);
}

static void assert_restores(int fd, const char *expected)
{
	_cleanup_(restored_clear) struct restored r = { 0 };
	_cleanup_free_ char *found = NULL;

	assert_int_equal(load(fd, &r), 0);
	found = describe(r.tree);
	assert_string_equal(found, expected);
}

static void test_log_and_snapshots_restore_the_tree(void **state)
{
	struct world *w = *state;

	for (int round = 0; round < 100; round++) {
		_cleanup_free_ char *expected = NULL;

		for (int i = 0; i < 30; i++)
			change(w);
		commit(w, round % 7 == 6);
		expected = describe(w->tree);
		assert_restores(w->file.fd, expected);
	}
}

static void test_frame_that_was_cut_short_does_not_count(void **state)
{
	struct world *w = *state;
	_cleanup_free_ char *expected = NULL;
	_cleanup_(buffer_clear) struct buffer frame = { 0 };
	uint64_t end;

	for (int i = 0; i < 50; i++)
		change(w);
	commit(w, false);
	expected = describe(w->tree);
	end = w->file.end;

	for (int i = 0; i < 10; i++)
		change(w);
	buffer_append(&frame, w->log.data, w->log.size);
	for (uint64_t size = 0; size < frame.size + sizeof(uint64_t); size++) {
		w->file.end = end;
		assert_int_equal(logfile_append(&w->file, &frame), 0);
		assert_int_equal(ftruncate(w->file.fd, (off_t)(end + size)), 0);
		assert_restores(w->file.fd, expected);
	}
}

static void test_snapshot_of_many_pieces(void **state)
{
	struct world *w = *state;
	_cleanup_free_ char *expected = NULL;

	tree_set_limit(w->tree, 10000);
	while (++w->last_id < 3000) {
		struct sample sample = { .tally = { random_u64(&w->seed) >> 16, 0, 9, 9 } };
		struct charge charge = { w->last_id, 0, 1, &sample };
		char name[40];

		snprintf(name, sizeof(name), "%032ju", (uintmax_t)w->last_id);
		assert_int_equal(
			tree_add(w->tree,
				 &(struct cgroup_birth){ w->last_id, w->tree->root, 0, name }, 0,
				 NULL),
			0);
		book(w, 1, &charge);
	}
	commit(w, true);
	assert_true(w->file.snapshot_size > 2 * 65536);
	expected = describe(w->tree);
	assert_restores(w->file.fd, expected);
}

/* The daemon may die after any piece, when the room behind it has been given back. */
static const char *watched_text;
static unsigned n_checks;

typeof(fallocate64) __real_fallocate64,
	__wrap_fallocate64; /* NOLINT(bugprone-reserved-identifier) */

int __wrap_fallocate64(int fd, int mode, off64_t offset, off64_t size)
{
	int r = __real_fallocate64(fd, mode, offset, size);

	if (watched_text) {
		assert_restores(fd, watched_text);
		n_checks++;
	}
	return r;
}

static void test_large_tables_are_kept_only_in_the_log(void **state)
{
	struct world *w = *state;
	struct sample samples[100];

	tree_set_limit(w->tree, 10000);
	while (++w->last_id < 300) {
		char name[8];
		struct cgroup_birth birth = { w->last_id, w->tree->root, 0, name };

		/* Some share a path, so that they can expire. */
		snprintf(name, sizeof(name), "%u", (unsigned)(w->last_id % 250));
		assert_int_equal(tree_add(w->tree, &birth, 0, NULL), 0);
	}

	for (int round = 0; round < 3; round++) {
		_cleanup_free_ char *expected = NULL;

		for (uint64_t id = 1; id < 300; id++) {
			for (unsigned slot = 0; slot < ARRAY_SIZE(samples); slot++)
				samples[slot] = (struct sample){
					slot, false, { random_u64(&w->seed) >> 16, 0, 9, 9 }
				};
			book(w, (unsigned)random_below(&w->seed, N_CPUS),
			     &(struct charge){ id, 0, ARRAY_SIZE(samples), samples });
		}
		watched_text = expected = describe(w->tree);
		commit(w, true);
		watched_text = NULL;
	}
	assert_true(n_checks > 6);
	assert_true(w->tree->root->account.shelf.n_rows > 0 && !w->tree->root->account.own.data);

	/* Expiry and changes of slots take counts off the shelves. */
	for (int round = 0; round < 8; round++) {
		_cleanup_free_ char *expected = NULL;

		for (int i = 0; i < 40; i++)
			change(w);
		commit(w, false);
		expected = describe(w->tree);
		assert_restores(w->file.fd, expected);
	}
}

static void test_snapshot_gives_room_back(void **state)
{
	struct world *w = *state;
	struct stat st;

	while (!logfile_wants_snapshot(&w->file)) {
		change(w);
		commit(w, false);
	}
	commit(w, true);
	assert_int_equal(fstat(w->file.fd, &st), 0);
	assert_true(st.st_blocks * 512 < st.st_size / 4);
}

static void test_damaged_records_do_no_harm(void **state)
{
	struct world *w = *state;
	unsigned n_refused = 0;

	for (int i = 0; i < 200; i++)
		change(w);

	for (int round = 0; round < 1000; round++) {
		_cleanup_(restored_clear) struct restored r = { 0 };
		char *byte = &w->log.data[random_below(&w->seed, w->log.size)], saved = *byte;

		*byte = (char)random_u64(&w->seed);
		assert_int_equal(tree_new(&r.tree), 0);
		n_refused +=
			replay_records(&(struct replay){ r.tree, &r.counters, N_CPUS, r.marks },
				       w->log.data, w->log.size) == -EBADMSG;
		*byte = saved;
	}
	assert_true(n_refused > 100);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, setup, teardown)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_log_and_snapshots_restore_the_tree),
		TEST(test_frame_that_was_cut_short_does_not_count),
		TEST(test_snapshot_of_many_pieces),
		TEST(test_large_tables_are_kept_only_in_the_log),
		TEST(test_snapshot_gives_room_back),
		TEST(test_damaged_records_do_no_harm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
