/* SPDX-License-Identifier: MIT */

#include "daemon/service/view.h"
#include "daemon/cgroup/cgroupfs.h"

/* Nothing tells of a chown, and no client should make the daemon stat every cgroup at will. */
#define OWNER_CACHE_NS NSEC_PER_SEC

/* Nobody owns a removed cgroup. It may have changed hands since it was last looked at. */
static bool is_own(const struct view *view, struct cgroup *cgroup, uint64_t not_before_ns)
{
	return cgroup->tracked && !cgroup->removed &&
	       cgroupfs_owner(view->root_fd, cgroup, not_before_ns) == view->uid;
}

static struct cgroup *top_of(const struct view *view, struct cgroup *cgroup, uint64_t not_before_ns)
{
	struct cgroup *top = NULL;

	if (view->uid == 0)
		return view->tree->root;
	for (; cgroup; cgroup = cgroup->parent)
		if (is_own(view, cgroup, not_before_ns))
			top = cgroup;
	return top;
}

static uint64_t cache_horizon(void)
{
	uint64_t now = now_ns();

	return now - MIN(now - 1, OWNER_CACHE_NS);
}

struct cgroup *view_top_of(const struct view *view, struct cgroup *cgroup)
{
	return top_of(view, cgroup, now_ns());
}

struct cgroup *view_next_top(const struct view *view, struct cgroup *previous)
{
	struct cgroup *root = view->tree->root;
	struct cgroup *cgroup = previous ? cgroup_walk_past(previous, root) : root;
	uint64_t horizon = cache_horizon();

	/* An old answer is good enough to deny, but not to allow. */
	while (cgroup && !(is_own(view, cgroup, horizon) && is_own(view, cgroup, now_ns())))
		cgroup = cgroup_walk(cgroup, root);
	return cgroup;
}

enum audience view_audience(const struct view *view)
{
	return view->uid == 0 ? AUDIENCE_HOST : AUDIENCE_TENANT;
}

bool view_allows_by_path(const struct view *view, struct cgroup *cgroup)
{
	const struct cgroup *top = top_of(view, cgroup, cache_horizon());

	return top && !top->older && !top->forgotten;
}
