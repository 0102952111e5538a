/* SPDX-License-Identifier: MIT */

/* ListEvents: what the machine can count. */

#include "daemon/event/catalog.h"
#include "daemon/query/methods.h"

struct event_lister {
	struct service *service;
	struct call *call;
};

/* Fails if the daemon is short of something, which says nothing about the event. */
static int is_supported(struct service *service, const struct event_spec *spec)
{
	size_t length = strlen(spec->name);
	struct trial *trial;
	int r;

	HASH_FIND(hh, service->trials, spec->name, length, trial);
	if (trial)
		return trial->supported;

	r = perf_try_event(spec, &service->tried_cpus);
	if (perf_error_is_shortage(r))
		return r;

	trial = calloc(1, sizeof(*trial) + length + 1);
	if (!trial)
		return -ENOMEM;
	trial->supported = r >= 0;
	memcpy(trial->name, spec->name, length);
	HASH_ADD_KEYPTR(hh, service->trials, trial->name, length, trial);
	if (!HASH_WAS_ADDED(hh, trial))
		free(trial);
	return r >= 0;
}

/* libpfm4's thousands of names are not tried: a core PMU accepts any code. */
static int put_availability(const struct event_lister *l, const struct catalog_entry *entry)
{
	bool counting = counters_find(l->service->counters, entry->spec);

	if (counting || !streq(entry->category, "pfm")) {
		int supported = counting ? true : is_supported(l->service, entry->spec);

		if (supported < 0)
			return supported;
		json_put_bool(l->call->reply, "supported", supported);
	}
	json_put_bool(l->call->reply, "counting", counting);
	return 0;
}

static int put_entry(const struct catalog_entry *entry, void *userdata)
{
	const struct event_lister *l = userdata;
	int r;

	json_begin_object(l->call->reply, NULL);
	json_put_string(l->call->reply, "name", entry->name);
	json_begin_array(l->call->reply, "aliases");
	for (const char *const *alias = entry->aliases; *alias; alias++)
		json_put_string(l->call->reply, NULL, *alias);
	json_end_array(l->call->reply);
	json_put_string(l->call->reply, "category", entry->category);
	json_put_optional_string(l->call->reply, "pmu", entry->pmu);
	json_put_optional_string(l->call->reply, "description", entry->description);
	r = put_availability(l, entry);
	json_end_object(l->call->reply);
	return r < 0 ? r : call_afford(l->call, l->call->reply->size);
}

int answer_list_events(struct query *query)
{
	struct service *service = query->client->service;
	const struct counters *counters = service->counters;
	struct call *call = query->call;
	const char *pattern = NULL;
	int r;

	if (!call_get_parameters(call, JSON_FIELDS({ "pattern", JSON_STRING, &pattern })))
		return 0;

	/* A core type may have come or gone. */
	if (memcmp(&service->tried_cpus, counters->cpus, sizeof(service->tried_cpus)) != 0)
		service_forget_trials(service);
	service->tried_cpus = *counters->cpus;

	call_begin_reply(call);
	json_begin_array(call->reply, "events");
	r = catalog_foreach(counters->pmus, pattern, put_entry,
			    &(struct event_lister){ service, call });
	json_end_array(call->reply);
	call_end_reply(call);
	return r;
}
