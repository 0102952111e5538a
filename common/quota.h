/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/util.h"

/*
 * Shares a limited number of places among users. Root may take them all, any other user a quarter,
 * and the others together three quarters, so that they cannot crowd out the system.
 */
struct quota {
	size_t limit;
	size_t used, used_by_users;
	struct quota_user *users;
};

/* The most that one user may take. */
size_t quota_share(const struct quota *q, uid_t uid);

/* 0 for root, whose places are not counted apart. */
size_t quota_used_by(const struct quota *q, uid_t uid);

bool quota_has_room(const struct quota *q, uid_t uid, size_t places);

/* Takes them, whether there is room or not. */
int quota_take(struct quota *q, uid_t uid, size_t places);
void quota_release(struct quota *q, uid_t uid, size_t places);
