/* SPDX-License-Identifier: MIT */

#include <malloc.h>
#include <utlist.h>

#include "common/log.h"
#include "daemon/cgroup/cgroupfs.h"
#include "daemon/naming/namer.h"
#include "daemon/tracker.h"

DEFINE_CLEANUP(struct tracker *, tracker_free)

static void on_named(struct cgroup *cgroup, void *userdata)
{
	struct tracker *t = userdata;
	struct buffer *log = state_log(t->state);

	if (log)
		record_named(log, cgroup);
}

static void on_promoted(struct cgroup *cgroup, void *userdata)
{
	struct tracker *t = userdata;
	struct buffer *log = state_log(t->state);

	if (log)
		record_promoted(log, cgroup);
	namer_add(t->namer, cgroup);
}

static void on_added(struct cgroup *cgroup, void *userdata)
{
	struct tracker *t = userdata;
	struct buffer *log = state_log(t->state);

	if (log)
		record_added(log, cgroup);
	namer_add(t->namer, cgroup);

	if (!cgroup->tracked && !cgroup->pending && !t->told_of_full_table) {
		log_with(
			LOG_FIELDS(FIELD_USER(cgroup->creator), FIELD_CGROUP(cgroup->parent->path)),
			LOG_WARNING, 0,
			"no room to track more cgroups of user %u, so their counts go to their "
			"ancestors; MaxCgroups= sets the limit",
			cgroup->creator);
		t->told_of_full_table = true;
	}
}

static void on_removed(struct cgroup *cgroup, void *userdata)
{
	struct tracker *t = userdata;
	struct buffer *log = state_log(t->state);

	if (log)
		record_removed(log, cgroup);
}

static void on_expired(struct cgroup *cgroup, void *userdata)
{
	struct tracker *t = userdata;
	struct buffer *log = t->state ? state_log(t->state) : NULL;

	namer_forget(cgroup);
	if (log)
		record_forgotten(log, cgroup);
}

static void on_lost(enum loss loss, uint64_t since_ns, void *userdata)
{
	struct tracker *t = userdata;
	struct buffer *log = state_log(t->state);

	if (log)
		record_loss(log, loss, since_ns);
	log_warning("some counts are lost (%s); readings that may lack them say so",
		    loss_name(loss));
}

void tracker_notice(struct tracker *t, const struct notice *notice, const char *name)
{
	struct cgroup_birth birth = { .id = notice->id, .name = name ?: "" };

	if (notice->type == NOTICE_CGROUP_REMOVED) {
		struct cgroup *cgroup = tree_find(t->tree, notice->id);

		if (cgroup)
			tree_remove(t->tree, cgroup, now_ns());
		return;
	}

	birth.parent = tree_find(t->tree, notice->parent);
	birth.creator = (uid_t)notice->creator;
	if (!birth.parent || tree_add(t->tree, &birth, now_ns(), NULL) < 0)
		t->want_scan = true;
}

void tracker_repair(struct tracker *t, uint64_t lost_notices)
{
	uint64_t start_ns;
	int r;

	t->want_scan |= lost_notices != t->lost_notices;
	t->lost_notices = lost_notices;
	if (!t->want_scan || !budget_has_time(&t->scans))
		return;

	start_ns = cpu_time_ns();
	r = cgroupfs_scan(t->root_fd, t->tree);
	if (r < 0)
		log_warning_errno(r, "cannot scan %s: %m", t->root);
	t->want_scan = r < 0;

	/* The first is no rescan. */
	if (t->tree->root->scan > 1) {
		t->n_rescans++;
		budget_pay(&t->scans, start_ns);
	}
}

/* Lists the directories of the queue's nameless cgroups, for as long as the budget lasts. */
static void promote_pending(struct tracker *t, struct cgroup **queue, struct budget *budget)
{
	const struct cgroup *listed = NULL;
	struct cgroup *cgroup = *queue, *passed = NULL;

	while (cgroup && (!budget || budget_has_time(budget))) {
		uint64_t start_ns = budget ? cpu_time_ns() : 0;
		struct cgroup *parent = cgroup->parent;

		if (cgroup_name(cgroup)[0] == '\0' && parent->tracked && parent != listed) {
			(void)cgroupfs_name_children(t->root_fd, t->tree, parent);
			listed = parent;
		}

		/* A promotion takes it off the queue, and with it any that it shows to be gone. */
		if (tree_promote(t->tree, cgroup, now_ns()) < 0)
			passed = cgroup;
		else if (passed && passed->removed)
			passed = NULL;
		cgroup = passed ? passed->next_queued : *queue;

		if (budget)
			budget_pay(budget, start_ns);
	}
}

void tracker_find_names(struct tracker *t)
{
	promote_pending(t, &t->tree->pending[false], &t->listings);
	promote_pending(t, &t->tree->pending[true], NULL);
}

void tracker_tick(struct tracker *t)
{
	if (tree_tick(t->tree, now_ns(), t->retention_ns) > 0)
		malloc_trim(0);
}

void tracker_configure(struct tracker *t, const struct config *config)
{
	t->retention_ns = config->retention_ns;
	t->told_of_full_table = false;
	tree_set_limit(t->tree, config->max_cgroups);
	if (namer_set_roots(t->namer, &config->containers) < 0)
		log_warning("out of memory, so [Containers] stays as it was");
}

int tracker_new(sd_event *loop, const struct config *config, struct tree *tree, struct state *state,
		struct tracker **ret)
{
	_cleanup_(tracker_freep) struct tracker *t = malloc(sizeof(*t));
	int r;

	if (!t) {
		tree_free(tree);
		return log_oom();
	}
	*t = (struct tracker){ .tree = tree, .state = state, .want_scan = true };
	tree->observer =
		(struct tree_observer){ on_added, on_promoted, on_removed, on_expired, on_lost, t };
	tree_set_limit(tree, config->max_cgroups);

	t->root_fd = cgroupfs_open(config->cgroup_root, &t->root);
	if (t->root_fd < 0)
		return t->root_fd;

	r = namer_new(loop, tree, t->root_fd, &config->containers, &t->namer);
	if (r < 0)
		return log_error_errno(r, "cannot set up the naming of cgroups: %m");
	namer_watch(t->namer, on_named, t);

	*ret = TAKE_PTR(t);
	return 0;
}

void tracker_free(struct tracker *t)
{
	if (!t)
		return;

	/* The cgroups are not expiring, so the log must not hear of this. */
	t->state = NULL;
	tree_free(t->tree);
	namer_free(t->namer);
	closep(&t->root_fd);
	free(t->root);
	free(t);
}
