/* SPDX-License-Identifier: MIT */

/* Checks the parameters of a scrape's URL, and compares labels with them. */

#include "exporter/query.h"

static const char *const kind_names[] = {
	[KIND_ROOT] = "root", [KIND_CONTAINER] = "container", [KIND_POD] = "pod",
	[KIND_UNIT] = "unit", [KIND_CGROUP] = "cgroup",
};

static const char *const key_names[] = {
	[QUERY_EVENT] = "event",
	[QUERY_KIND] = "kind",
	[QUERY_NAMESPACE] = "namespace",
	[QUERY_CGROUP] = "cgroup",
};

const char *kind_name(enum kind kind)
{
	return kind_names[kind];
}

enum kind kind_from_name(const char *name)
{
	enum kind kind = 0;

	while (kind < N_KINDS && !streq(name, kind_names[kind]))
		kind++;
	return kind;
}

const char *query_add(struct query *query, const char *name, const char *value)
{
	for (enum query_key key = 0; key < ARRAY_SIZE(key_names); key++) {
		if (!streq(name, key_names[key]))
			continue;

		if (!value || !*value)
			return "A parameter has no value; write it as in ?event=cycles.";
		if (key == QUERY_KIND && kind_from_name(value) == N_KINDS)
			return "Unknown kind; use root, container, pod, unit or cgroup.";
		if (query->n_terms == QUERY_MAX_TERMS)
			return "Too many parameters; the limit is 64.";

		query->terms[query->n_terms++] = (struct query_term){ key, value };
		return NULL;
	}
	return "Unknown parameter; use event, kind, namespace or cgroup.";
}

static bool is_in_subtree(const char *path, const char *top)
{
	size_t n;

	path += strspn(path, "/");
	top += strspn(top, "/");
	for (n = strlen(top); n > 0 && top[n - 1] == '/';)
		n--;

	return n == 0 || (strncmp(path, top, n) == 0 && (path[n] == '/' || path[n] == '\0'));
}

bool query_allows(const struct query *query, enum query_key key, const char *value)
{
	bool restricted = false;

	for (size_t i = 0; i < query->n_terms; i++) {
		const char *wanted = query->terms[i].value;

		if (query->terms[i].key != key)
			continue;
		if (value && (key == QUERY_CGROUP ? is_in_subtree : streq)(value, wanted))
			return true;
		restricted = true;
	}
	return !restricted;
}

bool query_equal(const struct query *a, const struct query *b)
{
	if (a->n_terms != b->n_terms)
		return false;

	for (size_t i = 0; i < a->n_terms; i++)
		if (a->terms[i].key != b->terms[i].key ||
		    !streq(a->terms[i].value, b->terms[i].value))
			return false;
	return true;
}
