/* SPDX-License-Identifier: MIT */

/*
 * Shares out the memory for requests and replies. A connection may take more while the others hold
 * less than the limit, and otherwise waits. Only then are connections closed, and only those whose
 * clients have stalled. Makes no system call.
 */

#include <utlist.h>

#include "daemon/varlink/holdings.h"

/* So many fit whatever their size, so that one slow reader does not hold up all the rest. */
#define MIN_HOLDINGS 3

/* Beyond the limit. It is for modest replies to root, and for users who are within their share. */
#define RESERVE (8U << 20)
#define MODEST_SIZE (1U << 20)

/* A user who is within their share is given longer, so that greedy users pay first. */
#define STALL_NS (5 * NSEC_PER_SEC)
#define LONG_STALL_NS (3 * STALL_NS)

int holdings_update(struct holdings *all, struct holding *holding, size_t size,
		    uint64_t progress_ns)
{
	size = MIN(size, all->bytes.limit / MIN_HOLDINGS);
	if (size == holding->size && progress_ns == holding->progress_ns && !holding->waiting)
		return 0;

	if (holding->waiting)
		DL_DELETE(all->waiting, holding);
	else if (holding->size > 0)
		DL_DELETE(all->active, holding);
	if (size < holding->size)
		all->unaffordable = 0;
	if (size == 0 && all->overdrawn == holding)
		all->overdrawn = NULL;

	quota_release(&all->bytes, holding->uid, holding->size);
	*holding = (struct holding){ holding->uid, 0, progress_ns, .userdata = holding->userdata };
	if (size == 0)
		return 0;

	if (quota_take(&all->bytes, holding->uid, size) < 0)
		return -ENOMEM;
	holding->size = size;
	DL_APPEND(all->active, holding);
	return 0;
}

void holdings_wait(struct holdings *all, struct holding *holding)
{
	if (holding->waiting)
		return;

	if (holding->size > 0)
		DL_DELETE(all->active, holding);
	DL_APPEND(all->waiting, holding);
	holding->waiting = true;

	/* The others must not wait for one that waits itself. */
	if (!all->active)
		all->unaffordable = 0;
}

static bool is_within_share(const struct holdings *all, uid_t uid)
{
	return uid != 0 && quota_used_by(&all->bytes, uid) <= quota_share(&all->bytes, uid);
}

bool holdings_admit(struct holdings *all, struct holding *holding, size_t size)
{
	bool overtakes = all->waiting && !holding->waiting && holding->size == 0;
	bool modest = holding->uid == 0 ? size <= MODEST_SIZE : is_within_share(all, holding->uid);

	if (all->unaffordable > 0 && size >= all->unaffordable)
		return false;
	if (all->bytes.used <= all->bytes.limit && !overtakes)
		return true;
	if (all->bytes.used <= all->bytes.limit + RESERVE && modest)
		return true;

	/* Unfinished requests could fill the room and wait for each other, so one may go on. */
	if (holding->size > 0 && !all->overdrawn)
		all->overdrawn = holding;
	return all->overdrawn == holding;
}

bool holdings_run_short(struct holdings *all, const struct holding *holding, size_t size)
{
	if (!all->active || (all->active == holding && !holding->next))
		return false;

	/* Well below `size`, or each of a crowd of like replies would be built to find this out. */
	all->unaffordable = size / 2;
	return true;
}

struct holding *holdings_choose_victim(const struct holdings *all, uint64_t now)
{
	struct holding *holding;

	if (all->bytes.used <= all->bytes.limit && all->unaffordable == 0)
		return NULL;

	DL_FOREACH(all->active, holding)
		if (holding->progress_ns + STALL_NS <= now && !is_within_share(all, holding->uid))
			return holding;
	return all->active && all->active->progress_ns + LONG_STALL_NS <= now ? all->active : NULL;
}
