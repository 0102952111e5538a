/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/util.h"

/*
 * Shares the daemon's time among the users without privilege. Each gets a tenth of it and a hundred
 * calls a second, and all together three times that. Calls are limited apart from time because a
 * reading interrupts every busy CPU. Makes no system call. A zeroed struct is ready for use.
 */
struct throttle {
	uint64_t paid_until_ns, connections_paid_until_ns;
	struct throttle_user *users;  /* All who wait or owe, by uid. */
	struct throttle_user *queued; /* Those who wait, the longest unserved first. */
	struct throttle_user *owing;  /* The others. */
};

/* A place in a user's queue. A zeroed struct is in none. */
struct turn {
	struct throttle_user *user;
	struct turn *prev, *next;
	void *userdata;
};

/* No turn may be waiting. */
void throttle_clear(struct throttle *t);

/* These do nothing if the turn is queued already, or is not. */
int throttle_enqueue(struct throttle *t, uid_t uid, struct turn *turn);
void throttle_cancel(struct turn *turn);

/* Takes the turn that is due off its queue. If none is, says when to ask again: UINT64_MAX is
 * never. */
struct turn *throttle_next(struct throttle *t, uint64_t now, uint64_t *ret_due_ns);

/* Whether the user could have a turn now. */
bool throttle_allows(const struct throttle *t, uid_t uid, uint64_t now);

void throttle_charge(struct throttle *t, uid_t uid, uint64_t now, uint64_t spent_ns,
		     unsigned n_calls);

/*
 * Who is connecting is not known before it has been paid for, so accepting, refusing and closing
 * have a share of their own. Returns whether that is used up.
 */
bool throttle_charge_connection(struct throttle *t, uint64_t now, uint64_t spent_ns);
