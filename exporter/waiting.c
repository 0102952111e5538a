/* SPDX-License-Identifier: MIT */

/* For how long each cgroup ran, waited and was throttled, and behind whom it waited. */

#include "exporter/waiting.h"

enum time_kind {
	TIME_RUNNING,
	TIME_WAITING,
	TIME_THROTTLED,
};

static size_t find_event(const struct cgperf_reading *reading, const char *name)
{
	size_t i = 0;

	while (i < reading->n_events && !streq(reading->events[i], name))
		i++;
	return i;
}

static bool shows_event(const struct grid *grid, size_t index)
{
	for (size_t i = 0; i < grid->n_columns; i++)
		if (grid->columns[i].index == index)
			return true;
	return false;
}

static void write_times(struct exposition *x, const struct grid *grid,
			const struct cgperf_reading *reading, enum time_kind kind)
{
	size_t clock = find_event(reading, "cpu-clock");

	for (size_t i = 0; i < grid->n_rows; i++) {
		const struct cgperf_cgroup *cgroup = grid->cgroups[i].cgroup;
		uint64_t ns;

		if (!cgroup->wait)
			continue;
		if (grid->cgroups[i].newborn)
			ns = 0;
		else if (kind == TIME_WAITING)
			ns = cgroup->wait->total_ns;
		else if (kind == TIME_THROTTLED)
			ns = cgroup->wait->throttled_ns;
		else if (clock < reading->n_events)
			ns = cgroup->counters[clock].value;
		else
			ns = cpu_time_of(reading, cgroup);
		exposition_seconds(x, &grid->row_labels[i], ns);
	}
}

/* Maps paths to what short labels have in their place. */
static int list_ids(const struct cgperf_reading *reading, struct map *ids)
{
	for (size_t i = 0; i < reading->n_cgroups; i++) {
		const struct cgperf_cgroup *cgroup = reading->cgroups[i];
		char *id;

		if (!is_kubernetes(cgroup))
			continue;
		id = map_get(ids, STRING_KEY(cgroup->path), U64_DIGITS + 1);
		if (!id)
			return -ENOMEM;
		*format_u64(id, cgroup->id) = '\0';
	}
	return 0;
}

static void write_behind(struct exposition *x, const struct grid *grid,
			 const struct culprits *culprits, const struct map *ids)
{
	_cleanup_(buffer_clear) struct buffer label = { 0 };

	for (size_t i = 0; i < grid->n_rows; i++) {
		const struct selected *row = &grid->cgroups[i];
		const struct cgperf_wait *wait = row->cgroup->wait;
		struct cgperf_culprit behind[2 + CULPRITS_MAX_SHOWN];
		size_t n;

		if (!wait)
			continue;

		/* What the daemon has forgotten was in a culprit's series, and stays out of this.
		 */
		behind[0] = (struct cgperf_culprit){ "self", wait->self_ns };
		behind[1] =
			(struct cgperf_culprit){ "other", wait->other_ns - MIN(wait->forgotten_ns,
									       wait->other_ns) };
		n = 2 + culprits_get(culprits, row->cgroup, behind + 2);

		for (size_t k = 0; k < n; k++) {
			if (behind[k].ns == 0)
				continue;
			label.size = 0;
			label_add(&label, "behind",
				  map_find(ids, STRING_KEY(behind[k].path)) ?: behind[k].path);
			exposition_more_seconds(x, &label, &grid->row_labels[i],
						row->newborn ? 0 : behind[k].ns);
		}
	}
}

void waiting_write(struct exposition *x, const struct grid *grid, const struct scrape *scrape,
		   bool short_labels)
{
	const struct cgperf_reading *reading = scrape->reading;
	struct map ids = { 0 };

	if (!shows_event(grid, find_event(reading, "cpu-wait")))
		return;

	exposition_family(x, "cgperf_cpu_seconds_total", "Time that a cgroup's tasks ran.");
	write_times(x, grid, reading, TIME_RUNNING);
	exposition_family(x, "cgperf_cpu_wait_seconds_total",
			  "Time that a cgroup's tasks were runnable and not running.");
	write_times(x, grid, reading, TIME_WAITING);
	exposition_family(x, "cgperf_cpu_throttled_seconds_total",
			  "Time that a cgroup's tasks were held back by cpu.max.");
	write_times(x, grid, reading, TIME_THROTTLED);
	exposition_family(x, "cgperf_cpu_wait_behind_seconds_total",
			  "Time that a cgroup's tasks waited while another cgroup had the CPU.");
	if (short_labels && list_ids(reading, &ids) < 0)
		x->out->failed = true;
	write_behind(x, grid, scrape->culprits, &ids);
	map_clear(&ids, NULL);
}
