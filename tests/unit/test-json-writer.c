/* SPDX-License-Identifier: MIT */

#include <json.h>
#include <math.h>

#include "common/escape.h"
#include "common/json-writer.h"
#include "tests/unit/unit.h"

static void test_commas_and_values(void **state)
{
	_cleanup_(buffer_clear) struct buffer b = {};

	json_begin_object(&b, NULL);
	json_begin_array(&b, "a");
	json_begin_object(&b, NULL);
	json_end_object(&b);
	json_put_string(&b, NULL, "[");
	json_put_u64(&b, NULL, UINT64_MAX);
	json_end_array(&b);
	json_put_optional_string(&b, "absent", NULL);
	json_put_bool(&b, "b", false);
	json_put_double(&b, "c", 0.25);
	json_put_double(&b, "d", NAN);
	json_put_double(&b, "e", INFINITY);
	json_end_object(&b);
	assert_string_equal(b.data, "{\"a\":[{},\"[\",18446744073709551615],"
				    "\"b\":false,\"c\":0.25,\"d\":null,\"e\":null}");
}

static void test_no_comma_between_messages(void **state)
{
	static const char expected[] = "null\0null\nnull";
	_cleanup_(buffer_clear) struct buffer b = {};

	json_put_null(&b, NULL);
	buffer_putc(&b, '\0');
	json_put_null(&b, NULL);
	buffer_putc(&b, '\n');
	json_put_null(&b, NULL);
	assert_memory_equal(b.data, expected, sizeof(expected));
}

static void test_stray_bytes_are_replaced(void **state)
{
	_cleanup_(buffer_clear) struct buffer b = {};

	json_put_string(&b, NULL, "é\xe9\"\\\n");
	assert_string_equal(b.data, "\"é\\ufffd\\\"\\\\\\u000a\"");
}

static void test_json_c_reads_back_any_name(void **state)
{
	uint64_t seed = 1;

	for (int i = 0; i < 10000; i++) {
		_cleanup_(buffer_clear) struct buffer name = {}, b = {};
		struct json_object *parsed;
		char raw[12] = "";

		for (uint64_t n = random_below(&seed, sizeof(raw)); n > 0; n--)
			raw[n - 1] = (char)(1 + random_below(&seed, 255));
		name_escape(&name, raw);
		json_begin_object(&b, NULL);
		json_put_string(&b, name.data, name.data);
		json_end_object(&b);

		for (size_t j = 0; j < b.size; j++)
			assert_true((unsigned char)b.data[j] >= ' ');
		parsed = json_tokener_parse(b.data);
		assert_non_null(parsed);
		assert_string_equal(
			json_object_get_string(json_object_object_get(parsed, name.data)),
			name.data);
		json_object_put(parsed);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_commas_and_values),
		cmocka_unit_test(test_no_comma_between_messages),
		cmocka_unit_test(test_stray_bytes_are_replaced),
		cmocka_unit_test(test_json_c_reads_back_any_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
