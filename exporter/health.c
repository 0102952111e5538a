/* SPDX-License-Identifier: MIT */

/* Turns the exporter's own figures and the daemon's status into series. None is about a cgroup. */

#include "exporter/health.h"

static void write_exporter(struct exposition *x, const struct scrape *scrape)
{
	_cleanup_(buffer_clear) struct buffer labels = { 0 };

	exposition_single(x, "cgperf_up", scrape->reading != NULL, "Whether cgperfd answered.");

	label_add(&labels, "version", CGPERF_VERSION);
	exposition_family(x, "cgperf_build_info", "The exporter's version.");
	exposition_u64(x, &labels, 1);

	exposition_single(x, "cgperf_exporter_connections", scrape->connections,
			  "Open HTTP connections.");
	exposition_single(
		x, "cgperf_exporter_dropped_connections_total", scrape->dropped_connections,
		"Idle or slow HTTP connections that were closed to make room for others.");
	if (scrape->has_web_config)
		exposition_single(x, "cgperf_exporter_config_last_reload_successful",
				  !scrape->web_reload_failed,
				  "Whether the web configuration in force is that of the files.");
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

	exposition_single(x, "cgperf_daemon_clients", status->clients,
			  "Connections to the daemon.");
	exposition_single(x, "cgperf_pmu_present", status->pmu,
			  "Whether any CPU can count hardware events.");
	exposition_single(x, "cgperf_cgroups_tracked", status->cgroups, "Cgroups being counted.");
	exposition_single(x, "cgperf_cgroups_retained", status->removed_cgroups,
			  "Removed cgroups whose final counts can still be read.");
	exposition_single(x, "cgperf_cgroups_untracked", status->untracked_cgroups,
			  "Cgroups past the daemon's limit, whose counts go to their ancestors.");
	exposition_single(x, "cgperf_read_errors_total", status->read_errors,
			  "Counter readings that were dropped as impossible.");
	exposition_single(x, "cgperf_overflows_total", status->overflows,
			  "Time slices charged to no cgroup because the kernel side had no room.");
	exposition_single(x, "cgperf_lost_notifications_total", status->lost_notifications,
			  "Notifications of new and removed cgroups that were dropped.");
	exposition_single(x, "cgperf_rescans_total", status->rescans,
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

	exposition_family(
		x, "cgperf_event_counting",
		"Whether a supported event is open: not paused, nor closed as it never ran.");
	for (size_t i = 0; i < status->n_events; i++) {
		_cleanup_(buffer_clear) struct buffer labels = { 0 };

		if (!status->events[i]->supported || !shows_event(selection, scrape, i))
			continue;
		label_add(&labels, "event", status->events[i]->name);
		exposition_u64(x, &labels, status->events[i]->counting);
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

static void write_holders(struct exposition *x, const struct cgperf_pmu *pmu)
{
	const struct {
		const char *name;
		unsigned int counters;
	} holders[] = {
		{ "watchdog", pmu->watchdog },
		{ "configured", pmu->configured },
		{ "clients", pmu->clients },
		{ "others", pmu->others },
	};

	for (size_t i = 0; pmu->has_holders && i < ARRAY_SIZE(holders); i++) {
		_cleanup_(buffer_clear) struct buffer labels = { 0 };

		label_add(&labels, "pmu", pmu->name);
		label_add(&labels, "holder", holders[i].name);
		exposition_u64(x, &labels, holders[i].counters);
	}
}

static void write_pmus(struct exposition *x, const struct cgperf_status *status)
{
	enum {
		COUNTERS,
		HELD,
		FREE,
		READ_TIME,
		SLOW,
		N_FAMILIES
	};
	static const char *const families[N_FAMILIES][2] = {
		[COUNTERS] = { "cgperf_pmu_counters", "General-purpose counters of each CPU." },
		[HELD] = { "cgperf_pmu_held_counters", "Counters that are in use." },
		[FREE] = { "cgperf_pmu_free_counters", "Counters that are left for other tools." },
		[READ_TIME] = { "cgperf_pmu_read_seconds", "What one read of a counter takes." },
		[SLOW] = { "cgperf_pmu_slow_reads",
			   "Whether reads trap, as in a virtual machine." },
	};

	for (int family = 0; family < N_FAMILIES; family++) {
		exposition_family(x, families[family][0], families[family][1]);
		for (size_t i = 0; i < status->n_pmus; i++) {
			_cleanup_(buffer_clear) struct buffer labels = { 0 };
			const struct cgperf_pmu *pmu = status->pmus[i];

			label_add(&labels, "pmu", pmu->name);
			if (family == COUNTERS)
				exposition_u64(x, &labels, pmu->counters);
			else if (family == HELD)
				write_holders(x, pmu);
			else if (family == FREE && pmu->has_holders)
				exposition_u64(x, &labels, pmu->free);
			else if (family == READ_TIME && pmu->read_ns > 0)
				exposition_seconds(x, &labels, pmu->read_ns);
			else if (family == SLOW && pmu->read_ns > 0)
				exposition_u64(x, &labels, pmu->slow_reads);
		}
	}
}

static void write_cpu(struct exposition *x, const struct cgperf_status *status)
{
	_cleanup_(buffer_clear) struct buffer labels = { 0 };

	label_add(&labels, "cpu_type", status->cpu_id ?: "unknown");
	exposition_family(x, "cgperf_cpu_info", "The CPU's type, which says what its events mean.");
	exposition_u64(x, &labels, 1);

	exposition_single(x, "cgperf_paused", status->pause_ns > 0,
			  "Whether the hardware counters have been given to another tool.");
	exposition_family(x, "cgperf_pause_remaining_seconds", "Time until a pause ends.");
	exposition_seconds(x, NULL, status->pause_ns);

	write_pmus(x, status);
}

void health_write(struct exposition *x, const struct selection *selection,
		  const struct scrape *scrape)
{
	write_exporter(x, scrape);
	if (!scrape->status)
		return;
	write_daemon(x, scrape->status);
	write_cpu(x, scrape->status);
	write_events(x, selection, scrape);
}
