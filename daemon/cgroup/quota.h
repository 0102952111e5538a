/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Shares the places in the table of cgroups among their creators. Root may take them all, any other
 * user a quarter, and those users together three quarters, so that they cannot crowd out the
 * system.
 */

#include "common/map.h"

struct quota {
	size_t limit;
	size_t used, used_by_users;
	struct map users; /* From a uid other than root's to its number of places. */
};

bool quota_has_room(const struct quota *q, uid_t uid, size_t places);

/* Takes them, whether there is room or not. */
int quota_take(struct quota *q, uid_t uid, size_t places);
void quota_release(struct quota *q, uid_t uid, size_t places);
