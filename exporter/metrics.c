/* SPDX-License-Identifier: MIT */

/* Every metric that a scrape has, with its help text and its labels. */

#include "exporter/metrics.h"
#include "exporter/cadvisor.h"
#include "exporter/grid.h"

/* Room for what follows the running ratios. */
#define TRAILER_SIZE 512

static void write_number(struct exposition *x, const char *name, uint64_t value, const char *help)
{
	exposition_family(x, name, help);
	exposition_u64(x, NULL, value);
}

static void write_exporter(struct exposition *x, const struct scrape *scrape)
{
	_cleanup_(buffer_clear) struct buffer labels = { 0 };

	write_number(x, "cgperf_up", scrape->reading != NULL, "Whether cgperfd answered.");

	label_add(&labels, "version", CGPERF_VERSION);
	exposition_family(x, "cgperf_build_info", "The exporter's version.");
	exposition_u64(x, &labels, 1);

	write_number(x, "cgperf_exporter_connections", scrape->connections,
		     "Open HTTP connections.");
	write_number(x, "cgperf_exporter_dropped_connections_total", scrape->dropped_connections,
		     "Idle or slow HTTP connections that were closed to make room for others.");
}

static void write_daemon(struct exposition *x, const struct cgperf_status *status)
{
	_cleanup_(buffer_clear) struct buffer labels = { 0 };

	label_add(&labels, "version", status->version);
	label_add(&labels, "kernel", status->kernel);
	label_add(&labels, "time_source", status->time_source);
	exposition_family(x, "cgperf_daemon_info", "The daemon's version, and what it runs on.");
	exposition_u64(x, &labels, 1);

	exposition_family(x, "cgperf_daemon_uptime_seconds", "Time since the daemon started.");
	exposition_seconds(x, NULL, status->uptime_ns);

	write_number(x, "cgperf_daemon_clients", status->clients, "Connections to the daemon.");
	write_number(x, "cgperf_pmu_present", status->pmu,
		     "Whether any CPU can count hardware events.");
	write_number(x, "cgperf_cgroups_tracked", status->cgroups, "Cgroups being counted.");
	write_number(x, "cgperf_cgroups_retained", status->removed_cgroups,
		     "Removed cgroups whose final counts can still be read.");
	write_number(x, "cgperf_cgroups_untracked", status->untracked_cgroups,
		     "Cgroups past the daemon's limit, whose counts go to their ancestors.");
	write_number(x, "cgperf_read_errors_total", status->read_errors,
		     "Counter readings that were dropped as impossible.");
	write_number(x, "cgperf_overflows_total", status->overflows,
		     "Time slices charged to no cgroup because the kernel side had no room.");
	write_number(x, "cgperf_lost_notifications_total", status->lost_notifications,
		     "Notifications of new and removed cgroups that were dropped.");
	write_number(x, "cgperf_rescans_total", status->rescans,
		     "Scans of the cgroup tree that made up for dropped notifications.");

	exposition_family(x, "cgperf_losses_total", "Times that the daemon dropped counts.");
	for (size_t i = 0; i < status->n_losses; i++) {
		labels.size = 0;
		label_add(&labels, "cause", status->losses[i]->cause);
		exposition_u64(x, &labels, status->losses[i]->count);
	}
}

/* The status also lists what other clients have added, possibly under the same name. */
static bool shows_event(const struct selection *selection, const struct scrape *scrape, size_t i)
{
	const struct cgperf_event *const *events = scrape->status->events;

	for (size_t before = 0; before < i; before++)
		if (events[before]->configured && streq(events[before]->name, events[i]->name))
			return false;
	return events[i]->configured && select_event(selection, scrape->query, events[i]->name);
}

static void write_events(struct exposition *x, const struct selection *selection,
			 const struct scrape *scrape)
{
	const struct cgperf_status *status = scrape->status;

	exposition_family(x, "cgperf_event_supported",
			  "Whether this machine can count a configured event.");
	for (size_t i = 0; i < status->n_events; i++) {
		_cleanup_(buffer_clear) struct buffer labels = { 0 };

		if (!shows_event(selection, scrape, i))
			continue;
		label_add(&labels, "event", status->events[i]->name);
		exposition_u64(x, &labels, status->events[i]->supported);
	}

	exposition_family(x, "cgperf_event_scale", "What one count of an event is, in its unit.");
	for (size_t i = 0; i < status->n_events; i++) {
		_cleanup_(buffer_clear) struct buffer labels = { 0 };
		const struct cgperf_event *event = status->events[i];

		if ((!event->unit && event->scale == 1) || !shows_event(selection, scrape, i))
			continue;
		label_add(&labels, "event", event->name);
		label_add(&labels, "unit", event->unit);
		exposition_double(x, &labels, event->scale);
	}
}

/* What holds for the machine, whichever cgroups are selected. The root is the first cgroup. */
static void write_host(struct exposition *x, const struct grid *grid,
		       const struct cgperf_reading *reading)
{
	const struct cgperf_cgroup *root = reading->cgroups[0];

	exposition_family(x, "cgperf_lost_events_total",
			  "Events that could be charged to no cgroup.");
	grid_write_row(grid, x, NULL, reading->lost, QUANTITY_VALUE);

	exposition_family(x, "cgperf_host_enabled_seconds_total",
			  "CPU time of all cgroups since the event was added.");
	grid_write_row(grid, x, NULL, root->counters, QUANTITY_ENABLED);
	exposition_family(x, "cgperf_host_running_seconds_total",
			  "CPU time of all cgroups during which the event was counting.");
	grid_write_row(grid, x, NULL, root->counters, QUANTITY_RUNNING);

	exposition_family(x, "cgperf_uncore_events_total",
			  "Events of a socket, scaled for multiplexing.");
	grid_write_uncore(grid, x, NULL, QUANTITY_VALUE);
	exposition_family(x, "cgperf_uncore_event_running_ratio",
			  "Share of the time during which a multiplexed event was counting.");
	grid_write_uncore(grid, x, NULL, QUANTITY_RATIO_IF_MULTIPLEXED);
}

static void describe(struct buffer *labels, const struct selected *row)
{
	const struct cgperf_cgroup *cgroup = row->cgroup;

	label_add(labels, "cgroup", cgroup->path);
	label_add(labels, "kind", kind_name(row->kind));

	if (cgroup->container) {
		label_add(labels, "container", cgroup->container->name);
		label_add(labels, "container_id", cgroup->container->id);
		label_add(labels, "image", cgroup->container->image);
		label_add(labels, "pod", cgroup->container->pod);
		label_add(labels, "namespace", cgroup->container->pod_namespace);
	} else if (cgroup->pod) {
		label_add(labels, "pod", cgroup->pod->name);
		label_add(labels, "namespace", cgroup->pod->pod_namespace);
	} else if (row->kind == KIND_UNIT) {
		label_add(labels, "unit", cgroup->unit);
	}

	if (row->nested)
		label_add(labels, "nested", "true");
}

static void write_losses(struct exposition *x, const struct grid *grid)
{
	exposition_family(x, "cgperf_cgroup_losses_total",
			  "Times that the daemon dropped counts which may be this cgroup's.");
	for (size_t i = 0; i < grid->n_rows; i++)
		if (grid->cgroups[i].cgroup->losses > 0)
			exposition_u64(x, &grid->row_labels[i], grid->cgroups[i].cgroup->losses);
}

static void write_raw(struct exposition *x, const struct grid *grid)
{
	exposition_family(x, "cgperf_events_raw_total",
			  "Events in a cgroup's subtree, as the hardware counted them.");
	grid_write_cgroups(grid, x, QUANTITY_RAW);
	exposition_family(x, "cgperf_event_enabled_seconds_total",
			  "A cgroup's CPU time since the event was added.");
	grid_write_cgroups(grid, x, QUANTITY_ENABLED);
	exposition_family(x, "cgperf_event_running_seconds_total",
			  "A cgroup's CPU time during which the event was counting.");
	grid_write_cgroups(grid, x, QUANTITY_RUNNING);
}

static void write_ratio_rows(struct exposition *x, const struct grid *grid, size_t n_rows,
			     size_t size_limit)
{
	exposition_family(x, "cgperf_event_running_ratio",
			  "Share of a cgroup's CPU time during which a multiplexed event counted.");
	for (size_t i = 0; i < n_rows && x->out->size <= size_limit; i++)
		grid_write_row(grid, x, &grid->row_labels[i], grid->cgroups[i].cgroup->counters,
			       QUANTITY_RATIO_IF_MULTIPLEXED);
}

/* Multiplexing would double a scrape, with figures that are much like the root's. */
static void write_ratios(struct exposition *x, const struct grid *grid, size_t size_limit)
{
	size_t start = x->out->size, omitted = 0;

	write_ratio_rows(x, grid, grid->n_rows, size_limit);

	if (x->out->size > size_limit) {
		size_t kept = grid->n_rows > 0 && grid->cgroups[0].kind == KIND_ROOT;

		x->out->size = start;
		write_ratio_rows(x, grid, kept, SIZE_MAX);

		for (size_t i = kept; i < grid->n_rows; i++)
			for (size_t j = 0; j < grid->n_columns; j++)
				omitted += counter_has(
					&grid->cgroups[i].cgroup->counters[grid->columns[j].index],
					QUANTITY_RATIO_IF_MULTIPLEXED);
	}

	write_number(x, "cgperf_exporter_omitted_ratios", omitted,
		     "Series of cgperf_event_running_ratio left out to keep this scrape small.");
}

static int write_reading(struct exposition *x, const struct metrics_options *options,
			 const struct scrape *scrape)
{
	_cleanup_(grid_clear) struct grid grid = { 0 };
	int r;

	r = grid_init(&grid, &options->selection, scrape->query, scrape->reading);
	if (r < 0)
		return r;

	/* An exporter without privilege sees neither the root nor `lost`, nor uncore events. */
	if (scrape->reading->lost && scrape->reading->n_cgroups > 0)
		write_host(x, &grid, scrape->reading);

	grid_label_rows(&grid, describe);
	exposition_family(x, "cgperf_events_total",
			  "Events in a cgroup's subtree, scaled for multiplexing.");
	grid_write_cgroups(&grid, x, QUANTITY_VALUE);
	write_losses(x, &grid);
	write_ratios(x, &grid, options->raw ? SIZE_MAX : METRICS_SIZE_TARGET - TRAILER_SIZE);

	if (options->raw)
		write_raw(x, &grid);
	if (options->cadvisor)
		cadvisor_write(x, &grid);
	return 0;
}

int metrics_write(const struct metrics_options *options, const struct scrape *scrape,
		  struct buffer *out)
{
	struct exposition x = { .out = out, .format = scrape->format };
	int r;

	write_exporter(&x, scrape);
	if (scrape->reading) {
		write_daemon(&x, scrape->status);
		write_events(&x, &options->selection, scrape);
		r = write_reading(&x, options, scrape);
		if (r < 0)
			return r;
	}
	exposition_finish(&x);
	return out->failed ? -ENOMEM : 0;
}
