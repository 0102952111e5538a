/* SPDX-License-Identifier: MIT */

/* Status: what the daemon counts, and its health. */

#include <sys/utsname.h>
#include <utlist.h>

#include "daemon/query/methods.h"

static void put_cpus(struct buffer *b, const char *key, const struct cpuset *cpus)
{
	_cleanup_(buffer_clear) struct buffer list = { 0 };

	cpuset_format(cpus, &list);
	b->failed |= list.failed;
	json_put_string(b, key, list.data ?: "");
}

/* A counter goes by the configuration's name for it, or else by its first user's. */
static void put_events(struct buffer *b, const struct client *client)
{
	const struct service *service = client->service;
	const struct counter *counter;

	json_begin_array(b, "events");
	DL_FOREACH(service->counters->list, counter) {
		const char *name = counter->spec.name;

		for (size_t i = service->configured.n_items; i-- > 0;)
			if (service->configured.items[i].counter == counter)
				name = service->configured.items[i].name;
		if (counter->configured || client->privileged)
			json_put_event(b, client, name, counter);
	}
	json_end_array(b);
}

static void put_cgroup_counts(struct buffer *b, const struct view *view)
{
	_cleanup_(cgroup_list_clear) struct cgroup_list tops = { 0 };
	size_t n_live = 0, n_removed = 0, n_untracked = 0;

	if (view->privileged) {
		n_live = view->tree->n_live;
		n_removed = view->tree->n_removed;
		n_untracked = view->tree->n_untracked;
	} else {
		b->failed |= view_list_tops(view, &tops) < 0;
		for (size_t i = 0; i < tops.n; i++)
			SUBTREE_FOREACH(cgroup, tops.items[i]) {
				n_live += cgroup->tracked && !cgroup->removed;
				n_removed += cgroup->tracked && cgroup->removed;
				n_untracked += !cgroup->tracked && !cgroup->removed;
			}
	}
	json_put_u64(b, "cgroups", n_live);
	json_put_u64(b, "removed_cgroups", n_removed);
	json_put_u64(b, "untracked_cgroups", n_untracked);
	json_put_u64(b, "max_cgroups", view->tree->live.limit);
}

/* These rise with what anyone does, so they are only for the privileged. */
static void put_health(struct buffer *b, const struct service *service)
{
	uint64_t read_errors = 0, overflows = 0;

	CPUSET_FOREACH(cpu, &service->source->ever_counted) {
		const struct journal *j = hooks_journal(&service->source->hooks, cpu);

		read_errors += j->read_errors;
		overflows += j->overflows;
	}
	json_put_u64(b, "read_errors", read_errors);
	json_put_u64(b, "overflows", overflows);
	json_put_u64(b, "lost_notifications", service->mirror->lost_notices);
	json_put_u64(b, "rescans", service->mirror->n_rescans);

	json_begin_object(b, "losses");
	for (enum loss loss = 0; loss < N_LOSSES; loss++)
		json_put_u64(b, loss_name(loss), service->mirror->tree->losses[loss]);
	json_end_object(b);
}

int answer_status(struct query *query)
{
	const struct client *client = query->client;
	const struct service *service = client->service;
	struct call *call = query->call;
	struct buffer *b = call->reply;
	struct view view = client_view(client);
	struct utsname system;

	if (!call_get_parameters(call, NO_PARAMETERS))
		return 0;
	if (uname(&system) < 0)
		return -errno;

	json_put_string(b, "version", CGPERF_VERSION);
	json_put_u64(b, "pid", (uint64_t)getpid());
	json_put_string(b, "kernel", system.release);
	json_put_u64(b, "uptime_ns", now_ns() - service->started_ns);
	json_put_bool(b, "pmu", service->has_pmu);
	json_put_string(b, "time_source",
			service->source->hooks.have_read_value ? "helper" : "sibling");
	json_put_string(b, "cgroup_root", service->mirror->root);
	put_cpus(b, "cpus", &service->source->counting);
	put_cpus(b, "excluded_cpus", &service->source->excluded);
	put_cgroup_counts(b, &view);
	json_put_u64(b, "clients", connection_count_visible(client->connection));
	put_events(b, client);
	json_put_u64(b, "max_events", MAX_EVENTS);
	if (client->privileged)
		put_health(b, service);
	return 0;
}
