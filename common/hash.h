/* SPDX-License-Identifier: MIT */
#pragma once

/* uthash, set to leave an item out rather than exit when memory runs short. */
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define HASH_WAS_ADDED(handle, item) ((item)->handle.tbl != NULL)
