/* SPDX-License-Identifier: MIT */

#include "exporter/negotiate.h"
#include "tests/unit/unit.h"

#define OPEN "application/openmetrics-text"

static void test_format(void **state)
{
	static const char *const text[] = {
		NULL,
		"",
		"*/*",
		"image/png",
		"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
		"text/plain;version=0.0.4;q=1,*/*;q=0.1",
		OPEN ";q=0",
		OPEN ";q=0.000, */*",
		OPEN ";q=0.4, text/plain;q=0.41",
		OPEN ";q=0.5, text/*",
		OPEN ";q=0.5, */*",
		OPEN ";q=high",
		OPEN ";version=2.0.0",
		OPEN "x",
		"text/html;title=\"a," OPEN ",b\"",
		"text/html;title=\"\\\"," OPEN ",b\"",
	};
	static const char *const open[] = {
		OPEN,
		OPEN ", text/plain",
		"text/plain;q=0.9," OPEN,
		"text/plain;q=0, */*",
		"application/*",
		" Application/OpenMetrics-Text ; Version=\"1.0.0\" ; Q=0.002 , */*;q=0.001",
		",;,=," OPEN ";flag;;",
		OPEN ";version=2.0.0;q=1," OPEN ";version=1.0.0;q=0.5,text/plain;q=0.4",
		OPEN ";version=1.0.0," OPEN
		     ";version=0.0.1;q=0.75,text/plain;version=0.0.4;q=0.5,*/*;q=0.1",
	};

	for (size_t i = 0; i < ARRAY_SIZE(text); i++)
		if (negotiate_format(text[i]) != FORMAT_TEXT)
			fail_msg("not text: %s", text[i] ?: "no header");
	for (size_t i = 0; i < ARRAY_SIZE(open); i++)
		if (negotiate_format(open[i]) != FORMAT_OPENMETRICS)
			fail_msg("not OpenMetrics: %s", open[i]);
}

static void test_gzip(void **state)
{
	static const char *const yes[] = {
		"gzip", "GZIP", "x-gzip", "*", "deflate, gzip;q=0.1, br", "identity;q=0.5,gzip",
	};
	static const char *const no[] = {
		"", "identity", "br", "gzip;q=0", "*, gzip; q=0.0", "gzipped", "gzip;q=.5,identity",
	};

	assert_false(negotiate_gzip(NULL));
	for (size_t i = 0; i < ARRAY_SIZE(yes); i++)
		if (!negotiate_gzip(yes[i]))
			fail_msg("not compressed: %s", yes[i]);
	for (size_t i = 0; i < ARRAY_SIZE(no); i++)
		if (negotiate_gzip(no[i]))
			fail_msg("compressed: %s", no[i]);
}

static void test_timeout(void **state)
{
	static const char *const ignored[] = { NULL, "", "0", "-1", "nan", "inf", "1e300", "60" };
	const uint64_t limit = 8 * NSEC_PER_SEC;

	assert_int_equal(negotiate_timeout("5", limit), 4 * NSEC_PER_SEC);
	assert_int_equal(negotiate_timeout("0.500", limit), 400 * NSEC_PER_MSEC);
	for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
		assert_int_equal(negotiate_timeout(ignored[i], limit), limit);
}

/* Each header has an allocation of its own size, so that the sanitizer sees a read past its end. */
static void test_noise_accepts_nothing(void **state)
{
	static const char alphabet[] = ",;=\"\\ q0.19";
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		size_t n = random_below(&seed, 24);
		_cleanup_free_ char *header = calloc(n + 1, 1);

		for (size_t i = 0; i < n; i++)
			header[i] = alphabet[random_below(&seed, sizeof(alphabet) - 1)];
		assert_int_equal(negotiate_format(header), FORMAT_TEXT);
		assert_false(negotiate_gzip(header));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_format),
		cmocka_unit_test(test_gzip),
		cmocka_unit_test(test_timeout),
		cmocka_unit_test(test_noise_accepts_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
