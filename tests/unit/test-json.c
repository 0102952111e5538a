/* SPDX-License-Identifier: MIT */

/* What the wrapper of json-c accepts, and how it reads members. */

#include "common/json.h"
#include "tests/unit/unit.h"

/* The text gets no NUL, so that ASan sees a read past its end. */
static int parse(struct json_parser *parser, const char *text)
{
	_cleanup_free_ char *copy = malloc(strlen(text) + !*text);
	_cleanup_json_ json_object *object = NULL;

	memmove(copy, text, strlen(text)); /* NOLINT(bugprone-not-null-terminated-result) */
	return json_parse(parser, copy, strlen(text), &object);
}

static void test_strict_by_default(void **state)
{
	static const char *const bad[] = {
		"",
		"[]",
		"1",
		"null",
		"{",
		"{\"",
		"{}{}",
		"{} x",
		"{'a':1}",
		"{\"a\":1,}",
		"{/**/}",
		"{\"a\":\"\n\"}",
		"{\"a\\\":1}",
		"{\"\xff\":1}",
		"{\"\xc3\":1}",
		"{\"\xed\xa0\x80\":1}",
	};

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		struct json_parser parser = { 0 };

		assert_int_equal(parse(&parser, bad[i]), -EBADMSG);
		assert_non_null(parser.problem);
	}
	assert_int_equal(parse(&(struct json_parser){ 0 }, " {\"é'\\\"\\\\\": [1]}\n"), 0);
}

static void test_options_relax_it(void **state)
{
	struct json_parser prefix = { .prefix = true, .max_containers = 1 },
			   loose = { .loose = true };

	assert_int_equal(parse(&(struct json_parser){ .any_bytes = true }, "{\"\xff\n\":1}"), 0);
	assert_int_equal(parse(&prefix, " {\"}\":1},{'"), 0);
	assert_int_equal(prefix.end, 8);
	assert_int_equal(parse(&loose, "/* ' */ {'a':1,} // end"), 0);
	assert_int_equal(parse(&loose, "{} x"), -EBADMSG);
	assert_int_equal(loose.end, 3);
}

static void test_limits_are_exact_and_ignore_strings(void **state)
{
	static const char text[] = "{\"a\":[[1,2],\"[[,,\\\"[,\"]}";
	const struct json_parser enough = { .max_depth = 3, .max_containers = 3, .max_values = 3 };
	struct json_parser p = enough;
	unsigned *const limits[] = { &p.max_depth, &p.max_containers, &p.max_values };
	const char *const problems[] = { "levels of nesting", "objects and arrays", "values" };

	assert_int_equal(parse(&p, text), 0);
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++) {
		p = enough;
		*limits[i] = 2;
		assert_int_equal(parse(&p, text), -E2BIG);
		assert_string_equal(p.problem, problems[i]);
		assert_int_equal(p.limit, 2);
	}
}

static void test_fields(void **state)
{
	static const char text[] = "{\"cut\":\"a\\u0000b\",\"minus\":-1,\"n\":18446744073709551615,"
				   "\"list\":[\"x\"],\"mixed\":[\"x\",1],\"null\":null}";
	_cleanup_json_ json_object *o = NULL;
	json_object *list = NULL, *mixed = NULL;
	const char *cut = "unset";
	uint64_t n = 0, minus = 7;
	const struct json_field *fields =
		JSON_FIELDS({ "null", JSON_STRING, &cut }, { "cut", JSON_STRING, &cut },
			    { "minus", JSON_UNSIGNED, &minus }, { "n", JSON_UNSIGNED, &n },
			    { "list", JSON_STRINGS, &list }, { "mixed", JSON_STRINGS, &mixed });

	assert_int_equal(json_parse(&(struct json_parser){ 0 }, text, strlen(text), &o), 0);
	assert_string_equal(json_read_fields(o, fields), "cut");
	assert_string_equal(cut, "unset");
	assert_true(minus == 7 && n == UINT64_MAX && !mixed);
	assert_string_equal(json_string_at(list, 0), "x");
	assert_null(json_string_at(list, 1));

	assert_null(json_find_unknown(o, fields));
	assert_string_equal(json_find_unknown(o, fields + 1), "null");
	assert_null(json_read_fields(list, fields));
	assert_string_equal(json_read_fields(NULL, JSON_FIELDS({ "n", JSON_UNSIGNED, &n, true })),
			    "n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_strict_by_default),
		cmocka_unit_test(test_options_relax_it),
		cmocka_unit_test(test_limits_are_exact_and_ignore_strings),
		cmocka_unit_test(test_fields),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
