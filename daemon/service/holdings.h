/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/quota.h"

/* The memory that one connection holds: a part of a request, or of a reply. */
struct holding {
	uid_t uid;
	size_t size;
	struct holding *prev, *next;
	void *userdata;
};

/* Decides who has to let go when they hold too much in all. Set bytes.limit and zero the rest. */
struct holdings {
	struct quota bytes;
	struct holding *list; /* The longest stalled first. */
};

/* Notes that the connection has made progress, and holds so much now. Size 0 never fails. */
int holdings_update(struct holdings *all, struct holding *holding, size_t size);

/* Which to drop so that `newest` fits, or NULL if it does. Never `newest` itself. */
struct holding *holdings_choose_victim(const struct holdings *all, const struct holding *newest);
