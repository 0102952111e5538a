/* SPDX-License-Identifier: MIT */

/* A wait behind a sibling is the sibling's fault, and for their parent a wait behind itself. */

#include "daemon/cgroup/blame.h"

struct cgroup *cgroup_for_waits(struct cgroup *cgroup)
{
	for (cgroup = cgroup->shallow; !cgroup->tracked && !cgroup->pending;)
		cgroup = cgroup->parent;
	return cgroup;
}

struct cgroup *cgroup_branch(struct cgroup *culprit, const struct cgroup *waiter)
{
	struct cgroup *branch = NULL;

	while (culprit != waiter)
		if (culprit->depth > waiter->depth) {
			branch = culprit;
			culprit = culprit->parent;
		} else {
			waiter = waiter->parent;
		}
	return branch;
}

static int book_culprit(const struct blame *blame, uint64_t now_ns)
{
	const struct cgroup *branch = cgroup_branch(blame->culprit, blame->waiter);
	const struct cgroup *common = branch ? branch->parent : blame->culprit;

	for (struct cgroup *c = blame->waiter; c; c = c->parent) {
		struct waits *w = waits_get(&c->account.waits);

		if (!w)
			return -ENOMEM;
		if (c->depth <= common->depth)
			w->self_ns += blame->amount;
		else if (!branch)
			w->host_ns += blame->amount;
		else if (waits_blame(w, blame->culprit->first_id, blame->amount, now_ns) < 0)
			return -ENOMEM;
	}
	return 0;
}

int blame_book(const struct blame *blame, uint64_t now_ns)
{
	if (blame->culprit)
		return book_culprit(blame, now_ns);

	for (struct cgroup *c = blame->waiter; c; c = c->parent) {
		struct waits *w = waits_get(&c->account.waits);

		if (!w)
			return -ENOMEM;
		if (blame->what == WAIT_THROTTLED)
			w->throttled_ns += blame->amount;
		else if (blame->what == WAIT_STOLEN)
			w->steal_ns += blame->amount;
		else if (waits_count(w, (size_t)WAIT_BUCKET(blame->what), blame->amount) < 0)
			return -ENOMEM;
	}
	return 0;
}
