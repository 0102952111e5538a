/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/privilege.h"
#include "common/util.h"

#define NO_GROUP ((gid_t) - 1)

/* The id of PRIVILEGED_GROUP, or NO_GROUP. */
gid_t peers_privileged_group(void);

/*
 * Who is at the other end of a socket. Root, the daemon's own user and the members of `group` may
 * do everything, and all count as user 0.
 */
int peer_identify(int fd, gid_t group, uid_t *ret);
