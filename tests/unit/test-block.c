/* SPDX-License-Identifier: MIT */

/* The binary form of a reading: what survives it, what is refused, and what only it can tell. */

#include "common/escape.h"
#include "model/reading.h"
#include "tests/unit/unit.h"

#define _cleanup_buffer_ _cleanup_(buffer_clear)
#define _cleanup_reading_ _cleanup_(reading_freep)

struct example {
	uint64_t count, epoch, id, first_id;
	const char *path;
};

/* A reading with every member. All its counts are multiples of e.count. */
static void render(const struct rendering *as, struct example e, struct buffer *out)
{
	static const struct cgperf_container container = { "r", "i", "n", "m", "p", "s" };
	static const struct cgperf_pod pod = { "u", "o", "z" };
	const struct reading_event events[] = { { "a", e.epoch }, { "b", 1 } };
	const struct reading_head head = { 5, 3, true, ARRAY_SIZE(events), events };
	struct cgperf_counter n[11];
	struct reading_uncore uncore = { { "x", "imc", 1, .scale = 0.25, .unit = "MiB" }, e.epoch };
	const struct reading_cgroup cgroup = {
		.public = { e.id, e.path ?: "/é", true, "k", &container, &pod, "t", n, 2, NULL, 6 },
		.cpu_numbers = (const uint32_t[]){ 3, 7 },
		.first_id = e.first_id,
	};

	memset(n, 0xee, sizeof(n));
	for (size_t i = 0; i < ARRAY_SIZE(n); i++) {
		n[i].state = CGPERF_COUNTED;
		n[i].value = (4 * i + 4) * e.count;
		n[i].raw = (4 * i + 3) * e.count;
		n[i].enabled_ns = (4 * i + 2) * e.count;
		n[i].running_ns = (4 * i + 1) * e.count;
	}
	uncore.public.counter = n[10];

	as->head(out, &head);
	as->cgroup(out, &head, &cgroup);
	as->tail(out, &head, &(struct reading_tail){ &n[6], &n[8], 1, &uncore });
}

static struct reading *open_example(struct example e)
{
	_cleanup_buffer_ struct buffer block = { 0 };
	struct reading *reading = NULL;

	render(&as_block, e, &block);
	assert_int_equal(reading_from_block(&block, &reading), 0);
	return reading;
}

static char *to_json(const struct reading *reading)
{
	struct buffer text = { 0 };

	as_json.head(&text, &reading->head);
	for (size_t i = 0; i < reading->public.n_cgroups; i++)
		as_json.cgroup(&text, &reading->head, &reading->cgroups[i]);
	as_json.tail(&text, &reading->head, &reading->tail);
	return buffer_take(&text);
}

static void assert_is_example(const struct reading *reading, struct example e)
{
	_cleanup_buffer_ struct buffer expected = { 0 };
	_cleanup_free_ char *text = to_json(reading);

	render(&as_json, e, &expected);
	assert_string_equal(text, expected.data);
}

static void test_every_member_survives(void **state)
{
	const struct example e = { .count = 1, .id = UINT64_MAX };
	_cleanup_reading_ struct reading *reading = open_example(e);
	const struct cgperf_reading *r = &reading->public;

	assert_is_example(reading, e);
	assert_true(r->time_ns == 5 && r->elapsed_ns == 3 && r->n_events == 2 && r->n_uncore == 1);
	assert_string_equal(r->events[1], "b");
	assert_int_equal(r->cgroups[0]->cpus[1]->cpu, 7);
	assert_int_equal(r->cgroups[0]->cpus[1]->counters[1].value, 24);
	assert_true(r->idle[0].value == 28 && r->lost[0].value == 36);
	assert_int_equal(r->uncore[0]->counter.value, 44);
}

static void test_no_stray_memory_gets_in(void **state)
{
	_cleanup_buffer_ struct buffer block = { 0 };

	memset(buffer_reserve(&block, 4096), 0xee, 4096);
	render(&as_block, (struct example){ .count = 1 }, &block);
	assert_null(memchr(block.data, 0xee, block.size));
}

static void test_later_and_shorter_records(void **state)
{
	/* Size, type, and how many numbers, counters, labels and CPUs follow. */
	static const uint32_t unknown[] = { 32, 99, 1, 0, 0, 0, 7, 7 };
	static const uint32_t short_head[] = { 32, 0, 1, 0, 0, 0, BLOCK_VERSION, 0 };
	static const uint32_t long_event[] = { 80, 1, 6, 0, 1, 0, [18] = 76, 'e' };
	_cleanup_buffer_ struct buffer block = { 0 };
	_cleanup_reading_ struct reading *example = NULL, *other = NULL;

	buffer_append(&block, unknown, sizeof(unknown));
	render(&as_block, (struct example){ .count = 1 }, &block);
	buffer_append(&block, unknown, sizeof(unknown));
	assert_int_equal(reading_from_block(&block, &example), 0);
	assert_is_example(example, (struct example){ .count = 1 });

	buffer_append(&block, short_head, sizeof(short_head));
	buffer_append(&block, long_event, sizeof(long_event));
	assert_int_equal(reading_from_block(&block, &other), 0);
	assert_int_equal(other->public.time_ns, 0);
	assert_string_equal(other->public.events[0], "e");
}

static void test_name_that_is_not_utf8_is_repaired(void **state)
{
	_cleanup_reading_ struct reading *r =
		open_example((struct example){ .path = "/\xffé\xc3" });

	assert_string_equal(r->public.cgroups[0]->path, "/?é?");
}

/* Takes the block. ASan watches while all of it is used. */
static bool is_accepted(struct buffer *block)
{
	_cleanup_reading_ struct reading *reading = NULL;
	_cleanup_buffer_ struct buffer delta = { 0 };
	int r;

	block->data = realloc(block->data, block->capacity = block->size + 1);
	r = reading_from_block(block, &reading);
	buffer_clear(block);
	assert_true(r == 0 || r == -EBADMSG);
	if (r < 0)
		return false;

	free(to_json(reading));
	for (size_t i = 0; i < reading->public.n_cgroups; i++)
		assert_true(utf8_is_valid(reading->public.cgroups[i]->path));
	assert_int_equal(reading_diff(reading, reading, &delta), 0);
	return true;
}

static void test_damage_does_no_harm(void **state)
{
	_cleanup_buffer_ struct buffer good = { 0 };
	struct buffer copy = { 0 };

	render(&as_block, (struct example){ .count = 1 }, &good);
	for (size_t i = 0; i < good.size; i++) {
		for (unsigned bit = 0; bit < 8; bit++) {
			buffer_append(&copy, good.data, good.size);
			copy.data[i] = (char)(copy.data[i] ^ 1 << bit);

			/* Byte 24 is the version. */
			assert_false(is_accepted(&copy) && i == 24);
		}
		buffer_append(&copy, good.data, i);
		assert_false(is_accepted(&copy) && i % 8 != 0);
	}
}

static struct reading *diff(struct example first, struct example second)
{
	_cleanup_reading_ struct reading *before = open_example(first),
					 *after = open_example(second);
	_cleanup_buffer_ struct buffer block = { 0 };
	struct reading *delta = NULL;

	assert_int_equal(reading_diff(before, after, &block), 0);
	assert_int_equal(reading_from_block(&block, &delta), 0);
	return delta;
}

static void test_event_that_started_again_and_caught_up(void **state)
{
	_cleanup_reading_ struct reading *delta = diff((struct example){ .count = 1, .epoch = 1 },
						       (struct example){ .count = 3, .epoch = 2 });
	const struct cgperf_reading *d = &delta->public;

	assert_int_equal(d->cgroups[0]->counters[0].state, CGPERF_NOT_COUNTED);
	assert_int_equal(d->cgroups[0]->cpus[0]->counters[0].state, CGPERF_NOT_COUNTED);
	assert_int_equal(d->idle[0].state, CGPERF_NOT_COUNTED);
	assert_int_equal(d->uncore[0]->counter.state, CGPERF_NOT_COUNTED);
	assert_int_equal(d->cgroups[0]->counters[1].value, 16);
}

static void test_path_that_started_again_and_caught_up(void **state)
{
	const struct example first = { .count = 1, .id = 5, .first_id = 4 };
	_cleanup_reading_ struct reading *kept =
		diff(first, (struct example){ .count = 3, .id = 9, .first_id = 4 });
	_cleanup_reading_ struct reading *forgotten =
		diff(first, (struct example){ .count = 3, .id = 9, .first_id = 6 });

	assert_int_equal(kept->public.cgroups[0]->counters[0].value, 8);
	assert_int_equal(forgotten->public.cgroups[0]->counters[0].state, CGPERF_NOT_COUNTED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_member_survives),
		cmocka_unit_test(test_no_stray_memory_gets_in),
		cmocka_unit_test(test_later_and_shorter_records),
		cmocka_unit_test(test_name_that_is_not_utf8_is_repaired),
		cmocka_unit_test(test_damage_does_no_harm),
		cmocka_unit_test(test_event_that_started_again_and_caught_up),
		cmocka_unit_test(test_path_that_started_again_and_caught_up),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
