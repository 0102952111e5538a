/* SPDX-License-Identifier: MIT */

/* The tree makes no system call and knows nothing of names, so its changes are passed on here. */

#include "daemon/observer.h"
#include "common/log.h"

static void on_added(struct cgroup *cgroup, void *userdata)
{
	struct manager *m = userdata;

	record_added(&m->state.records, cgroup);
	namer_add(m->namer, cgroup);
	delegations_add(&m->service.delegations, cgroup);
	if (cgroup->tracked || cgroup->pending || m->told_of_full_table)
		return;

	log_with(LOG_FIELDS(FIELD_USER(cgroup->creator), FIELD_CGROUP(cgroup->parent->path)),
		 LOG_WARNING, 0,
		 "no room to track more cgroups of user %u, so their counts go to their "
		 "ancestors; MaxCgroups= sets the limit",
		 cgroup->creator);
	m->told_of_full_table = true;
}

static void on_promoted(struct cgroup *cgroup, void *userdata)
{
	struct manager *m = userdata;

	record_promoted(&m->state.records, cgroup);
	namer_add(m->namer, cgroup);
	delegations_add(&m->service.delegations, cgroup);
}

static void on_named(struct cgroup *cgroup, void *userdata)
{
	struct manager *m = userdata;

	record_named(&m->state.records, cgroup);
}

static void on_removed(struct cgroup *cgroup, void *userdata)
{
	struct manager *m = userdata;

	record_removed(&m->state.records, cgroup);
	delegations_remove(&m->service.delegations, cgroup);
}

static void on_expired(struct cgroup *cgroup, void *userdata)
{
	struct manager *m = userdata;

	record_forgotten(&m->state.records, cgroup);
	namer_forget(cgroup);
}

static void on_lost(enum loss loss, uint64_t since_ns, void *userdata)
{
	struct manager *m = userdata;

	record_loss(&m->state.records, loss, since_ns);
	log_warning("some counts are lost (%s); readings that may lack them say so",
		    loss_name(loss));
}

void observe_tree(struct manager *m)
{
	namer_watch(m->namer, on_named, m);
	m->tree->observer =
		(struct tree_observer){ on_added, on_promoted, on_removed, on_expired, on_lost, m };
}
