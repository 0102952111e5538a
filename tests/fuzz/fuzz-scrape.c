/* SPDX-License-Identifier: MIT */

/*
 * The input's first line is the value of every header that the exporter reads. Each further line
 * is a parameter of the URL, as libmicrohttpd decodes it: NAME or NAME=VALUE.
 */

#include <ctype.h>

#include "exporter/negotiate.h"
#include "exporter/query.h"
#include "tests/fuzz/fuzz.h"

#define LIMIT_NS (10 * NSEC_PER_SEC)

static void check_header(const char *value)
{
	_cleanup_(buffer_clear) struct buffer variant = { 0 };
	enum format format = negotiate_format(value);
	bool gzip = negotiate_gzip(value);

	/* Nobody gets what they did not ask for. */
	check(format == FORMAT_TEXT || strcasestr(value, "openmetrics") || strchr(value, '*'));
	check(!gzip || strcasestr(value, "gzip") || strchr(value, '*'));
	check(negotiate_timeout(value, LIMIT_NS) <= LIMIT_NS);

	/* Letter case, and things that are not on offer, change nothing. */
	buffer_printf(&variant, "image/png;x=\",\";q=0.9, %s", value);
	for (char *s = variant.data; *s; s++)
		*s = (char)toupper((unsigned char)*s);
	check(negotiate_format(variant.data) == format);
	check(negotiate_gzip(variant.data) == gzip);
}

static void check_parameter(struct query *query, char *value)
{
	const char *name = strsep(&value, "=");
	struct query before = *query;
	const char *complaint = query_add(query, name, value);
	enum query_key key;

	check(query_equal(query, query));
	check(query_equal(query, &before) == (complaint != NULL));
	if (complaint) {
		check(is_one_line(complaint));
		return;
	}

	key = query->terms[query->n_terms - 1].key;
	check(query_allows(query, key, value));
	check(!query_allows(query, key, NULL));
	if (key == QUERY_CGROUP) {
		_cleanup_(buffer_clear) struct buffer below = { 0 };

		buffer_printf(&below, "/%s/child", value);
		check(query_allows(query, key, below.data));
	}
}

void fuzz_one(const char *data, size_t size)
{
	_cleanup_free_ char *copy = strdup(data);
	struct query query = { 0 };
	char *rest = copy;

	check_header(strsep(&rest, "\n"));
	while (rest)
		check_parameter(&query, strsep(&rest, "\n"));
}
