/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/types.h>

#include "common/util.h"

/* Whose each id and name is, so that nobody can pass for another's container by copying it. */
struct claims {
	struct claim *table;
};

/* A key is root's while root claims it, and otherwise belongs to the first user who did. */
struct hold {
	struct claim *claim; /* NULL: nothing is held. */
	bool by_root;
};

/* Succeeds without holding anything if another user was first. */
int claims_take(struct claims *claims, const char *key, uid_t owner, struct hold *ret);
void claims_release(struct claims *claims, struct hold *hold);

/* Whether the key belongs to root, or to a user other than this one. */
bool claims_conflict(const struct claims *claims, const char *key, uid_t user);
