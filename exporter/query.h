/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * The parameters of one scrape's URL. They come from the network, so they are compared as plain
 * strings, and they can only narrow what the command line selects.
 */

#include "common/util.h"

#define QUERY_MAX_TERMS 64

/* The values of the label `kind`. */
enum kind {
	KIND_ROOT,
	KIND_CONTAINER,
	KIND_POD,
	KIND_UNIT,
	KIND_CGROUP,
	N_KINDS,
};

const char *kind_name(enum kind kind);

/* N_KINDS if there is no such kind. */
enum kind kind_from_name(const char *name);

enum query_key {
	QUERY_EVENT,
	QUERY_KIND,
	QUERY_NAMESPACE,
	QUERY_CGROUP, /* Matches a whole subtree. */
};

struct query {
	size_t n_terms;
	struct query_term {
		enum query_key key;
		const char *value;
	} terms[QUERY_MAX_TERMS];
};

/* Borrows value. Returns NULL, or one line on what is wrong. */
const char *query_add(struct query *query, const char *name, const char *value);

/* True if the query has no term with this key, or one that matches. value may be NULL. */
bool query_allows(const struct query *query, enum query_key key, const char *value);

bool query_equal(const struct query *a, const struct query *b);
