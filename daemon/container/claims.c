/* SPDX-License-Identifier: MIT */

#include "daemon/container/claims.h"
#include "common/hash.h"

struct claim {
	UT_hash_handle hh;
	unsigned int n_root, n_user;
	uid_t user;
	char key[];
};

static struct claim *find(const struct claims *claims, const char *key)
{
	struct claim *claim;

	HASH_FIND_STR(claims->table, key, claim);
	return claim;
}

int claims_take(struct claims *claims, const char *key, uid_t owner, struct hold *ret)
{
	struct claim *claim = find(claims, key);

	if (!claim) {
		size_t length = strlen(key);

		claim = calloc(1, sizeof(*claim) + length + 1);
		if (!claim)
			return -ENOMEM;
		memcpy(claim->key, key, length + 1);
		HASH_ADD_KEYPTR(hh, claims->table, claim->key, length, claim);
		if (!HASH_WAS_ADDED(hh, claim)) {
			free(claim);
			return -ENOMEM;
		}
	}

	if (owner == 0) {
		claim->n_root++;
	} else if (claim->n_user == 0 || claim->user == owner) {
		claim->n_user++;
		claim->user = owner;
	} else {
		claim = NULL;
	}

	*ret = (struct hold){ .claim = claim, .by_root = owner == 0 };
	return 0;
}

void claims_release(struct claims *claims, struct hold *hold)
{
	struct claim *claim = TAKE_PTR(hold->claim);

	if (!claim)
		return;

	if (hold->by_root)
		claim->n_root--;
	else
		claim->n_user--;

	if (claim->n_root == 0 && claim->n_user == 0) {
		HASH_DEL(claims->table, claim);
		free(claim);
	}
}

bool claims_conflict(const struct claims *claims, const char *key, uid_t user)
{
	const struct claim *claim = find(claims, key);

	return claim && (claim->n_root > 0 || claim->user != user);
}
