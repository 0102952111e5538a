/* SPDX-License-Identifier: MIT */

/* Gives perf's tool events: the elapsed time, and user and system time from cpu.stat. */

#include "cli/stat/times.h"
#include "cli/event-list.h"

struct times_entry {
	uint64_t id;
	struct cpu_times times;
	UT_hash_handle hh;
	char path[];
};

void times_clear(struct times *t)
{
	struct times_entry *entry = t->entries;

	HASH_CLEAR(hh, t->entries);
	for (struct times_entry *next; entry; entry = next) {
		next = entry->hh.next;
		free(entry);
	}
	t->newest_id = 0;
}

int times_note(struct times *t, const struct cgperf_reading *totals)
{
	times_clear(t);

	for (size_t i = 0; i < totals->n_cgroups; i++) {
		const struct cgperf_cgroup *cgroup = totals->cgroups[i];
		struct times_entry *entry;
		struct cpu_times times;

		t->newest_id = MAX(t->newest_id, cgroup->id);
		if (cgroupfs_read_cpu_times(cgroup->path, cgroup->id, &times) < 0)
			continue;

		entry = malloc(sizeof(*entry) + strlen(cgroup->path) + 1);
		if (!entry)
			return -ENOMEM;
		*entry = (struct times_entry){ cgroup->id, times };
		strcpy(entry->path, cgroup->path);
		HASH_ADD_KEYPTR(hh, t->entries, entry->path, strlen(entry->path), entry);
		if (!HASH_WAS_ADDED(hh, entry)) {
			free(entry);
			return -ENOMEM;
		}
	}
	return 0;
}

/* cpu.stat goes with its cgroup, so a path that was removed meanwhile has no times. */
static bool subtract(const struct times *before, const struct times *after, const char *path,
		     struct cpu_times *ret)
{
	struct times_entry *then, *now;

	HASH_FIND_STR(before->entries, path, then);
	HASH_FIND_STR(after->entries, path, now);
	if (!now || (then ? then->id != now->id : now->id <= before->newest_id))
		return false;

	*ret = now->times;
	if (then) {
		ret->user_ns -= MIN(then->times.user_ns, ret->user_ns);
		ret->system_ns -= MIN(then->times.system_ns, ret->system_ns);
	}
	return true;
}

/* value is NULL if it is unknown. The times belong to no one CPU, nor to idle. */
static void set_column(const struct counts *c, struct counts_row *row, enum tool_event tool,
		       const uint64_t *value)
{
	int event = reading_find_event(&c->reading, tool_event_names[tool]);
	uint64_t ran_ns;

	if (!row || event < 0)
		return;

	for (size_t i = 0; i <= row->cgroup.n_cpus; i++)
		row->matrix[i * c->reading.n_events + (size_t)event] =
			(struct cgperf_counter){ .state = CGPERF_NOT_SUPPORTED };
	if (row == c->idle || row == c->lost)
		return;

	ran_ns = row->ran_ns == NOT_KNOWN ? 0 : row->ran_ns;
	row->matrix[event] =
		value ? (struct cgperf_counter){ CGPERF_COUNTED, *value, *value, ran_ns, ran_ns }
		      : (struct cgperf_counter){ CGPERF_NOT_COUNTED, 0, 0, ran_ns, 0 };
}

void times_fill(struct counts *c, const struct times *before, const struct times *after,
		const struct cpu_times *command)
{
	for (size_t i = 0; i < c->reading.n_cgroups; i++) {
		struct counts_row *row = counts_row(c, i);
		struct cpu_times times = command ? *command : (struct cpu_times){ 0 };
		bool known = command || subtract(before, after, row->cgroup.path, &times);

		set_column(c, row, TOOL_DURATION, &c->reading.elapsed_ns);
		set_column(c, row, TOOL_USER, known ? &times.user_ns : NULL);
		set_column(c, row, TOOL_SYSTEM, known ? &times.system_ns : NULL);
	}

	for (int tool = 0; tool < N_TOOL_EVENTS; tool++) {
		set_column(c, c->idle, tool, NULL);
		set_column(c, c->lost, tool, NULL);
	}
}
