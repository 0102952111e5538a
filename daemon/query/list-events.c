/* SPDX-License-Identifier: MIT */

/* ListEvents: what the machine can count. */

#include "daemon/event/catalog.h"
#include "daemon/query/methods.h"

/* Fails if the daemon is short of something, which says nothing about the event. */
static int is_supported(struct service *service, const struct event_spec *spec)
{
	bool *supported = map_find(&service->trials, STRING_KEY(spec->name));
	int r;

	if (supported)
		return *supported;

	r = perf_try_event(spec, &service->tried_cpus);
	if (perf_error_is_shortage(r))
		return r;

	supported = map_get(&service->trials, STRING_KEY(spec->name), sizeof(*supported));
	if (supported)
		*supported = r >= 0;
	return r >= 0;
}

static int put_entry(const struct catalog_entry *entry, void *userdata)
{
	const struct query *query = userdata;
	struct service *service = query->client->service;
	bool counting = counters_find(service->counters, entry->spec);
	struct buffer *b = query->call->reply;

	json_begin_object(b, NULL);
	json_put_string(b, "name", entry->name);
	json_begin_array(b, "aliases");
	for (const char *const *alias = entry->aliases; *alias; alias++)
		json_put_string(b, NULL, *alias);
	json_end_array(b);
	json_put_string(b, "category", entry->category);
	json_put_optional_string(b, "pmu", entry->pmu);
	json_put_optional_string(b, "description", entry->description);

	/* libpfm4's thousands of names are not tried: a core PMU accepts any code. */
	if (counting || !streq(entry->category, "pfm")) {
		int supported = counting ? true : is_supported(service, entry->spec);

		if (supported < 0)
			return supported;
		json_put_bool(b, "supported", supported);
	}
	json_put_bool(b, "counting", counting);
	json_end_object(b);
	return call_afford(query->call, b->size);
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
		map_clear(&service->trials, NULL);
	service->tried_cpus = *counters->cpus;

	json_begin_array(call->reply, "events");
	r = catalog_foreach(counters->pmus, pattern, put_entry, query);
	json_end_array(call->reply);
	return r;
}
