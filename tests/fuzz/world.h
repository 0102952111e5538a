/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/manager.h"

#define WORLD_MOUNT_POINT "/made/up"

/*
 * A tree of named cgroups with no file system behind it. Their owners are made up too, and no
 * runtime has files. Makes m->tree and m->namer.
 */
void world_init(struct manager *m, sd_event *loop);
void world_clear(struct manager *m);

#define WORLD_SAME_OWNER ((uid_t) - 1)

/* Makes the cgroup and its ancestors, unless they exist. `path` is raw. Gives it to `owner`. */
struct cgroup *world_mkdir(struct manager *m, const char *path, uid_t owner);

/* The id of the next cgroup. */
extern uint64_t world_next_id;
