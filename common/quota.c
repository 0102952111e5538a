/* SPDX-License-Identifier: MIT */

#include "common/quota.h"
#include "common/hash.h"

struct quota_user {
	uid_t uid;
	size_t used;
	UT_hash_handle hh;
};

static struct quota_user *find_user(const struct quota *q, uid_t uid)
{
	struct quota_user *user;

	HASH_FIND(hh, q->users, &uid, sizeof(uid), user);
	return user;
}

size_t quota_share(const struct quota *q, uid_t uid)
{
	return uid == 0 ? q->limit : q->limit / 4;
}

size_t quota_used_by(const struct quota *q, uid_t uid)
{
	const struct quota_user *user = find_user(q, uid);

	return user ? user->used : 0;
}

bool quota_has_room(const struct quota *q, uid_t uid, size_t places)
{
	size_t share = quota_share(q, uid);

	if (q->used + places > q->limit)
		return false;
	return uid == 0 || (quota_used_by(q, uid) + places <= share &&
			    q->used_by_users + places <= q->limit - share);
}

int quota_take(struct quota *q, uid_t uid, size_t places)
{
	struct quota_user *user = uid == 0 ? NULL : find_user(q, uid);

	if (uid != 0 && !user) {
		user = calloc(1, sizeof(*user));
		if (!user)
			return -ENOMEM;
		user->uid = uid;
		HASH_ADD(hh, q->users, uid, sizeof(uid), user);
		if (!HASH_WAS_ADDED(hh, user)) {
			free(user);
			return -ENOMEM;
		}
	}

	q->used += places;
	if (user) {
		user->used += places;
		q->used_by_users += places;
	}
	return 0;
}

void quota_release(struct quota *q, uid_t uid, size_t places)
{
	struct quota_user *user = uid == 0 ? NULL : find_user(q, uid);

	q->used -= places;
	if (!user)
		return;

	q->used_by_users -= places;
	user->used -= places;
	if (user->used == 0) {
		HASH_DELETE(hh, q->users, user);
		free(user);
	}
}
