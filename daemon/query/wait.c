/* SPDX-License-Identifier: MIT */

/* Without privilege, all who held the CPU from outside the user's own subtree are one: `other`. */

#include "daemon/query/wait.h"

/* A path that had another cgroup before may have been another user's then. */
static bool may_name(const struct cgroup *culprit, const struct cgroup *top)
{
	const struct cgroup *above = culprit;

	while (above->depth > top->depth)
		above = above->parent;
	return above == top && (culprit->first_id == culprit->id || top->first_id == top->id);
}

const struct cgperf_wait *describe_wait(const struct view *view, struct cgroup *cgroup,
					uint64_t total_ns, const struct waits *waits,
					struct wait_draft *draft)
{
	const struct waits *w = waits ?: &(struct waits){ 0 };
	const struct cgroup *top = w->n_culprits > 0 ? view_top_of(view, cgroup) : NULL;
	struct cgperf_wait *public = &draft->public;

	wait_draft_reset(draft);
	*public = (struct cgperf_wait){ total_ns, w->self_ns, .steal_ns = w->steal_ns,
					.throttled_ns = w->throttled_ns };

	for (size_t i = 0; top && i < w->n_culprits; i++) {
		const struct cgroup *culprit = tree_find_first(view->tree, w->culprits[i].id);

		if (!culprit)
		public->forgotten_ns += w->culprits[i].ns;
		else if (culprit->tracked && (view->privileged || may_name(culprit, top)))
			wait_draft_add_culprit(draft, culprit->path, w->culprits[i].ns);
	}
	public->forgotten_ns = view->privileged ? public->forgotten_ns + w->forgotten_ns : 0;
	public->host_ns = view->privileged ? w->host_ns : 0;

	for (size_t i = 0, bucket = w->first_bucket; i < w->n_buckets; i++, bucket++)
		wait_draft_add_bucket(draft, (struct cgperf_bucket){ bucket_start_ns(bucket),
								     bucket_start_ns(bucket + 1),
								     w->buckets[i] });
	return wait_draft_finish(draft);
}
