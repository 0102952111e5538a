/* SPDX-License-Identifier: MIT */

/* Opens the groups that a plan needs, puts them into the BPF array, and closes the rest. */

#include <utlist.h>

#include "daemon/source/group.h"

static int add_member(struct cpu_groups *groups, struct group *group, int fd)
{
	bool *unused = memchr(groups->cell_taken, false, sizeof(groups->cell_taken));
	unsigned cell;
	int r;

	if (!unused)
		return -ENOSPC;

	cell = (unsigned)(unused - groups->cell_taken);
	r = hooks_set_event(groups->hooks, groups->cpu, cell, fd);
	if (r < 0)
		return r;

	*unused = true;
	group->members[group->n_members].fd = fd;
	group->members[group->n_members++].cell = cell;
	return 0;
}

static void release_cells(struct cpu_groups *groups, const struct group *group)
{
	for (size_t i = 0; i < group->n_members; i++) {
		(void)hooks_set_event(groups->hooks, groups->cpu, group->members[i].cell, -1);
		groups->cell_taken[group->members[i].cell] = false;
	}
}

static int group_open(struct cpu_groups *groups, const struct perf_event_attr *const *attrs,
		      size_t n, struct group **ret)
{
	_cleanup_free_ struct group *group =
		calloc(1, sizeof(*group) + n * sizeof(group->members[0]));
	int fds[MAX_EVENTS + 1];
	int r = group ? perf_open_group(attrs, n, groups->cpu, fds) : -ENOMEM;

	if (r < 0)
		return r;

	for (size_t i = 0; r >= 0 && i < n; i++)
		r = add_member(groups, group, fds[i]);
	if (r < 0) {
		release_cells(groups, group);
		perf_close_group(fds, n);
		return r;
	}

	*ret = TAKE_PTR(group);
	return 0;
}

static void group_free(struct group *group)
{
	for (size_t i = group->n_members; i-- > 0;)
		closep(&group->members[i].fd);
	free(group);
}

int cpu_groups_use(struct cpu_groups *groups, unsigned number,
		   const struct perf_event_attr *const *attrs, size_t n, struct group **ret)
{
	struct group *group;

	LL_SEARCH_SCALAR(groups->list, group, number, number);
	if (!group) {
		int r = group_open(groups, attrs, n, &group);

		if (r < 0)
			return r;
		group->number = number;
		LL_PREPEND(groups->list, group);
	}

	group->planned = true;
	*ret = group;
	return 0;
}

int cpu_groups_inherit(struct cpu_groups *groups, const struct plan *active)
{
	const struct journal *j = hooks_journal(groups->hooks, groups->cpu);
	struct group *group = calloc(1, sizeof(*group) + MAX_STEPS * sizeof(group->members[0]));

	if (!group)
		return -ENOMEM;

	group->number = UINT_MAX;
	group->members[0].fd = -1;
	for (const struct step *step = active->steps; step->kind != STEP_END; step++) {
		if (step->kind == STEP_RUNNING)
			continue;
		group->members[group->n_members].fd = -1;
		group->members[group->n_members++].cell = step->key % PERF_CELLS;
		groups->cell_taken[step->key % PERF_CELLS] = true;
	}
	LL_PREPEND(groups->list, group);

	/* It may have died while it was changing plans. */
	for (unsigned cell = 0; cell < j->n_cells; cell++)
		if (!groups->cell_taken[cell])
			(void)hooks_set_event(groups->hooks, groups->cpu, cell, -1);
	return 0;
}

void cpu_groups_unplan(struct cpu_groups *groups)
{
	struct group *group;

	LL_FOREACH(groups->list, group)
		group->planned = false;
}

void cpu_groups_close_unplanned(struct cpu_groups *groups)
{
	struct group *group, *next;

	LL_FOREACH_SAFE(groups->list, group, next) {
		if (group->planned)
			continue;

		/* The array lets go only after a grace period. Stopping frees the counters now. */
		perf_stop_group(group->members[0].fd);
		release_cells(groups, group);
		LL_DELETE(groups->list, group);
		group_free(group);
	}
}

void cpu_groups_abandon(struct cpu_groups *groups)
{
	struct group *group, *next;

	LL_FOREACH_SAFE(groups->list, group, next)
		group_free(group);
	groups->list = NULL;
}

/*
 * The rows cannot answer this: their running time and their clock are read a moment apart, and so
 * always differ a little. read() gives both times from one instant.
 */
bool group_was_multiplexed(struct group *group)
{
	bool missed_before = group->missed_lately;
	struct perf_value reading;

	if (perf_read(group->members[0].fd, &reading) < 0) {
		(void)perf_start_group(group->members[0].fd);
		group->missed_lately = true;
		return true;
	}

	group->missed_lately = reading.enabled_ns - reading.running_ns != group->missed_ns;
	group->missed_ns = reading.enabled_ns - reading.running_ns;

	/* The last call came a little after its flush, and so saw the start of these rows. */
	return group->missed_lately || missed_before;
}
