/* SPDX-License-Identifier: MIT */

/* Counts the places that each user has taken. */

#include "daemon/cgroup/quota.h"

bool quota_has_room(const struct quota *q, uid_t uid, size_t places)
{
	const size_t *used = map_find(&q->users, KEY(uid));
	size_t share = q->limit / 4;

	if (q->used + places > q->limit)
		return false;
	return uid == 0 || ((used ? *used : 0) + places <= share &&
			    q->used_by_users + places <= q->limit - share);
}

int quota_take(struct quota *q, uid_t uid, size_t places)
{
	if (uid != 0) {
		size_t *used = map_get(&q->users, KEY(uid), sizeof(*used));

		if (!used)
			return -ENOMEM;
		*used += places;
		q->used_by_users += places;
	}
	q->used += places;
	return 0;
}

void quota_release(struct quota *q, uid_t uid, size_t places)
{
	size_t *used = map_find(&q->users, KEY(uid));

	q->used -= places;
	if (!used)
		return;

	q->used_by_users -= places;
	*used -= places;
	if (*used == 0)
		map_remove(&q->users, used);
}
