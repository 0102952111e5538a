/* SPDX-License-Identifier: MIT */

#include <utlist.h>

#include "daemon/service/holdings.h"

/* So many fit whatever their size: big readings get through, and one does not oust all the rest. */
#define MIN_HOLDINGS 3

int holdings_update(struct holdings *all, struct holding *holding, size_t size)
{
	if (holding->size > 0) {
		DL_DELETE(all->list, holding);
		quota_release(&all->bytes, holding->uid, holding->size);
		holding->size = 0;
	}
	if (size == 0)
		return 0;

	size = MIN(size, all->bytes.limit / MIN_HOLDINGS);
	if (quota_take(&all->bytes, holding->uid, size) < 0)
		return -ENOMEM;
	holding->size = size;
	DL_APPEND(all->list, holding);
	return 0;
}

struct holding *holdings_choose_victim(const struct holdings *all, const struct holding *newest)
{
	struct holding *holding;

	if (all->bytes.used <= all->bytes.limit)
		return NULL;

	/* Users who are over their share pay first, so that they cannot cut off the others. */
	DL_FOREACH(all->list, holding)
		if (holding != newest && quota_used_by(&all->bytes, holding->uid) >
						 quota_share(&all->bytes, holding->uid))
			return holding;
	return all->list;
}
