/* SPDX-License-Identifier: MIT */

/* Work is paid for with waiting: it moves a time forward, which may lead the clock only so far. */

#include <utlist.h>

#include "daemon/service/throttle.h"

#define TIME_PRICE 10
#define CALL_PRICE_NS (10 * NSEC_PER_MSEC)
#define CREDIT_NS NSEC_PER_SEC

/* A user with subordinate ids is as many users as they like, so the sum needs a limit too. */
#define SHARES_IN_ALL 3

struct throttle_user {
	uid_t uid;
	uint64_t paid_until_ns;
	struct turn *queue;
	struct throttle_user *prev, *next;
};

static struct throttle_user *get_user(struct throttle *t, uid_t uid)
{
	struct throttle_user *user;

	DL_SEARCH_SCALAR(t->users, user, uid, uid);
	if (user)
		return user;

	user = calloc(1, sizeof(*user));
	if (user) {
		user->uid = uid;
		DL_APPEND(t->users, user);
	}
	return user;
}

static void drop_user(struct throttle *t, struct throttle_user *user)
{
	DL_DELETE(t->users, user);
	free(user);
}

void throttle_clear(struct throttle *t)
{
	while (t->users)
		drop_user(t, t->users);
}

int throttle_enqueue(struct throttle *t, uid_t uid, struct turn *turn)
{
	if (turn->user)
		return 0;

	turn->user = get_user(t, uid);
	if (!turn->user)
		return -ENOMEM;
	DL_APPEND(turn->user->queue, turn);
	return 0;
}

void throttle_cancel(struct turn *turn)
{
	if (turn->user)
		DL_DELETE(turn->user->queue, turn);
	turn->user = NULL;
}

struct turn *throttle_next(struct throttle *t, uint64_t now, uint64_t *ret_due_ns)
{
	struct throttle_user *user, *next;
	uint64_t earliest = UINT64_MAX;

	DL_FOREACH_SAFE(t->users, user, next) {
		uint64_t paid_until = MAX(user->paid_until_ns, t->paid_until_ns);
		struct turn *turn = user->queue;

		/* A debt outlasts the user's connections, or connecting anew would cancel it. */
		if (!turn) {
			if (user->paid_until_ns <= now)
				drop_user(t, user);
		} else if (paid_until > now + CREDIT_NS) {
			earliest = MIN(earliest, paid_until - CREDIT_NS);
		} else {
			throttle_cancel(turn);
			DL_DELETE(t->users, user);
			DL_APPEND(t->users, user);
			return turn;
		}
	}

	*ret_due_ns = earliest;
	return NULL;
}

void throttle_charge(struct throttle *t, uid_t uid, uint64_t now, uint64_t spent_ns,
		     unsigned n_calls)
{
	uint64_t price = MAX(spent_ns * TIME_PRICE, n_calls * CALL_PRICE_NS);
	struct throttle_user *user = get_user(t, uid);

	t->paid_until_ns = MAX(t->paid_until_ns, now) + price / SHARES_IN_ALL;
	if (user)
		user->paid_until_ns = MAX(user->paid_until_ns, now) + price;
}
