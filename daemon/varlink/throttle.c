/* SPDX-License-Identifier: MIT */

/* Work is paid for with waiting: it moves a time forward, which may lead the clock only so far. */

#include <assert.h>
#include <utlist.h>

#include "common/hash.h"
#include "daemon/varlink/throttle.h"

#define TIME_PRICE 10
#define CALL_PRICE_NS (10 * NSEC_PER_MSEC)
#define CREDIT_NS NSEC_PER_SEC

/* A user with subordinate ids is as many users as they like, so the sum needs a limit too. */
#define SHARES_IN_ALL 3

struct throttle_user {
	uid_t uid;
	uint64_t paid_until_ns;
	struct turn *queue;
	struct throttle_user **list, *prev, *next; /* `queued` or `owing`. */
	UT_hash_handle hh;
};

static void move_user(struct throttle_user *user, struct throttle_user **list)
{
	if (user->list)
		DL_DELETE(*user->list, user);
	user->list = list;
	DL_APPEND(*list, user);
}

static struct throttle_user *find_user(const struct throttle *t, uid_t uid)
{
	struct throttle_user *user;

	HASH_FIND(hh, t->users, &uid, sizeof(uid), user);
	return user;
}

static struct throttle_user *get_user(struct throttle *t, uid_t uid)
{
	struct throttle_user *user = find_user(t, uid);

	if (user)
		return user;

	user = calloc(1, sizeof(*user));
	if (!user)
		return NULL;
	user->uid = uid;
	HASH_ADD(hh, t->users, uid, sizeof(uid), user);
	if (!HASH_WAS_ADDED(hh, user)) {
		free(user);
		return NULL;
	}
	move_user(user, &t->owing);
	return user;
}

static void drop_user(struct throttle *t, struct throttle_user *user)
{
	assert(t->users);
	DL_DELETE(*user->list, user);
	HASH_DELETE(hh, t->users, user);
	free(user);
}

/* A debt outlasts the user's connections, or connecting anew would cancel it. */
static void drop_paid_users(struct throttle *t, uint64_t now)
{
	while (t->owing && t->owing->paid_until_ns <= now)
		drop_user(t, t->owing);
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
	if (turn->user->list != &t->queued)
		move_user(turn->user, &t->queued);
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

	drop_paid_users(t, now);
	if (t->queued && t->paid_until_ns > now + CREDIT_NS) {
		*ret_due_ns = t->paid_until_ns - CREDIT_NS;
		return NULL;
	}

	*ret_due_ns = UINT64_MAX;
	DL_FOREACH_SAFE(t->queued, user, next) {
		struct turn *turn = user->queue;

		if (!turn) {
			move_user(user, &t->owing);
		} else if (user->paid_until_ns > now + CREDIT_NS) {
			*ret_due_ns = MIN(*ret_due_ns, user->paid_until_ns - CREDIT_NS);
		} else {
			throttle_cancel(turn);
			move_user(user, user->queue ? &t->queued : &t->owing);
			return turn;
		}
	}
	return NULL;
}

bool throttle_allows(const struct throttle *t, uid_t uid, uint64_t now)
{
	const struct throttle_user *user = find_user(t, uid);

	return MAX(t->paid_until_ns, user ? user->paid_until_ns : 0) <= now + CREDIT_NS;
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

bool throttle_charge_connection(struct throttle *t, uint64_t now, uint64_t spent_ns)
{
	t->connections_paid_until_ns =
		MAX(t->connections_paid_until_ns, now) + spent_ns * TIME_PRICE;
	return t->connections_paid_until_ns > now + CREDIT_NS;
}
