/* SPDX-License-Identifier: MIT */

#include "daemon/counter/group.h"

static int take_slot(struct perf_slots *slots, int fd)
{
	bool *unused = memchr(slots->taken, false, sizeof(slots->taken));
	int r, slot;

	if (!unused)
		return -ENOSPC;

	slot = (int)(unused - slots->taken);
	r = hooks_set_event(slots->hooks, slots->cpu, (unsigned)slot, fd);
	if (r < 0)
		return r;
	*unused = true;
	return slot;
}

static void release_slots(struct perf_slots *slots, const struct group *group, size_t n)
{
	for (size_t i = 0; i < n; i++) {
		(void)hooks_set_event(slots->hooks, slots->cpu, group->slots[i], -1);
		slots->taken[group->slots[i]] = false;
	}
}

static int take_slots(struct perf_slots *slots, struct group *group, const int *fds)
{
	for (size_t i = 0; i < group->n_events; i++) {
		int slot = take_slot(slots, fds[i]);

		if (slot < 0) {
			release_slots(slots, group, i);
			return slot;
		}
		group->slots[i] = (uint16_t)slot;
	}
	return 0;
}

int group_open(struct perf_slots *slots, const struct perf_event_attr *const *attrs, size_t n,
	       struct group **ret)
{
	_cleanup_free_ struct group *group = calloc(1, sizeof(*group) + n * sizeof(uint16_t));
	_cleanup_free_ int *fds = calloc(n, sizeof(int));
	int r;

	if (!group || !fds)
		return -ENOMEM;
	group->n_events = n;
	group->fresh = true;

	r = perf_open_group(attrs, n, slots->cpu, fds);
	if (r < 0)
		return r;

	r = perf_start_group(fds[0]);
	if (r >= 0)
		r = take_slots(slots, group, fds);
	if (r < 0) {
		perf_close_group(fds, n);
		return r;
	}

	group->fds = TAKE_PTR(fds);
	*ret = TAKE_PTR(group);
	return 0;
}

void group_close(struct perf_slots *slots, struct group *group)
{
	release_slots(slots, group, group->n_events);
	perf_close_group(group->fds, group->n_events);
	free(group->fds);
	free(group);
}

/*
 * The rows cannot answer this: their running time and their clock are read a moment apart, and so
 * always differ a little. read() gives both times from one instant.
 */
bool group_was_multiplexed(struct group *group)
{
	bool missed_before = group->missed_lately;
	struct perf_reading reading;

	if (perf_read(group->fds[0], &reading) < 0) {
		(void)perf_start_group(group->fds[0]);
		group->missed_lately = true;
		return true;
	}

	group->missed_lately = reading.enabled_ns - reading.running_ns != group->missed_ns;
	group->missed_ns = reading.enabled_ns - reading.running_ns;

	/* The last call came a little after its flush, and so saw the start of these rows. */
	return group->missed_lately || missed_before;
}
