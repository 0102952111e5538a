/* SPDX-License-Identifier: MIT */

/* Turns the tables' entries into terms, by the rules with which perf compiles them. */

#include <ctype.h>
#include <inttypes.h>
#include <stddef.h>

#include "daemon/event/pmu-private.h"
#include "daemon/event/spec.h"
#include "daemon/event/tables.h"
#include "daemon/event/vendor.h"

/* Several PMUs may have a name. The key tells them apart by a number, which counts from 0. */
struct key {
	unsigned char number;
	char name[MAX_EVENT_LENGTH + 1];
};

static const char *const fields[][2] = {
	{ "UMask", "umask" },           { "CounterMask", "cmask" },
	{ "EdgeDetect", "edge" },       { "Invert", "inv" },
	{ "AnyThread", "any" },         { "PortMask", "ch_mask" },
	{ "FCMask", "fc_mask" },        { "NodeType", "type" },
	{ "RdWrMask", "rdwrmask" },     { "EnAllCores", "enallcores" },
	{ "SliceId", "sliceid" },       { "EnAllSlices", "enallslices" },
	{ "ThreadMask", "threadmask" },
};

/* Intel's tables give these the codes of their fixed counters, which the kernel does not take. */
static const char *const fixed_events[][2] = {
	{ "inst_retired.any", "event=0xc0" },
	{ "inst_retired.any_p", "event=0xc0" },
	{ "cpu_clk_unhalted.core", "event=0x3c" },
	{ "cpu_clk_unhalted.ref", "event=0x0,umask=0x3" },
	{ "cpu_clk_unhalted.thread", "event=0x3c" },
	{ "cpu_clk_unhalted.thread_any", "event=0x3c,any=0x1" },
};

/* Returns the key's size. */
static size_t make_key(const char *name, struct key *ret)
{
	size_t n = 0;

	ret->number = 0;
	for (; name[n] && n < MAX_EVENT_LENGTH; n++)
		ret->name[n] = (char)tolower((unsigned char)name[n]);
	ret->name[n] = '\0';
	return 1 + n + 1;
}

/* Of a list like "0xB7, 0xBB" the first counts. */
static uint64_t number_of(json_object *entry, const char *key)
{
	const char *text = table_string(entry, key) ?: "0";

	return strtoull(text, NULL, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
}

static void put_terms(json_object *entry, const char *name, struct buffer *out)
{
	uint64_t msr = number_of(entry, "MSRIndex");

	for (size_t i = 0; i < ARRAY_SIZE(fixed_events); i++)
		if (streq(name, fixed_events[i][0])) {
			buffer_puts(out, fixed_events[i][1]);
			return;
		}

	if (table_string(entry, "ConfigCode"))
		buffer_printf(out, "config=%#" PRIx64, number_of(entry, "ConfigCode"));
	else if (table_string(entry, "EventidCode"))
		buffer_printf(out, "eventid=%#" PRIx64, number_of(entry, "EventidCode"));
	else
		buffer_printf(out, "event=%#" PRIx64,
			      number_of(entry, "EventCode") | number_of(entry, "ExtSel") << 8);

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		uint64_t value = number_of(entry, fields[i][0]);

		if (value)
			buffer_printf(out, ",%s=%#" PRIx64, fields[i][1], value);
	}

	if (table_string(entry, "Filter"))
		buffer_printf(out, ",%s", table_string(entry, "Filter"));
	if (msr)
		buffer_printf(out, ",%s=%#" PRIx64,
			      msr == 0x3f6   ? "ldlat"
			      : msr == 0x3f7 ? "frontend"
					     : "offcore_rsp",
			      number_of(entry, "MSRValue"));
}

/* Copies a string to *room, and moves that on. An empty one becomes NULL. */
static const char *keep(char **room, const char *text)
{
	const char *copy = *room;

	*room = stpcpy(*room, text) + 1;
	return *copy ? copy : NULL;
}

static int add_event(json_object *entry, const struct pmu *only, void *events)
{
	const char *box = table_string(entry, "Unit") ?: only ? only->name : "";
	const char *description =
		table_string(entry, "BriefDescription") ?: table_string(entry, "PublicDescription") ?: "";
	_cleanup_(buffer_clear) struct buffer terms = { 0 };
	struct vendor_event *event;
	struct key key;
	size_t key_size = make_key(table_string(entry, "EventName"), &key);
	char *unit, *room;
	double scale = strtod(table_string(entry, "ScaleUnit") ?: "1", &unit);

	put_terms(entry, key.name, &terms);
	if (terms.failed)
		return -ENOMEM;

	for (; (event = map_find(events, &key, key_size)); key.number++)
		if (streq(event->box ?: "", box) || key.number == UINT8_MAX - 1)
			return 0;

	event = map_get(events, &key, key_size,
			sizeof(*event) + terms.size + strlen(box) + strlen(description) +
				strlen(unit) + 4);
	if (!event)
		return -ENOMEM;

	room = event->strings;
	event->name = (const char *)map_key(event) + offsetof(struct key, name);
	event->terms = keep(&room, terms.data);
	event->box = keep(&room, box);
	event->description = keep(&room, description);
	event->unit = keep(&room, unit);
	event->scale = scale;
	return 0;
}

/* Tables that are absent, or that failed to load, are tried again the next time. */
static void load(const struct pmu_registry *pmus, enum table_part part)
{
	bool *loaded = part == TABLE_EVENTS ? &pmus->vendor->has_events : &pmus->vendor->has_uncore;

	if (!*loaded)
		*loaded = tables_foreach(pmus, part, add_event, &pmus->vendor->events) > 0;
}

/* pmu may be NULL, for any. */
static const struct vendor_event *find(const struct pmu_registry *pmus, const struct pmu *pmu,
				       const char *name)
{
	const struct vendor_event *event;
	struct key key;
	size_t key_size = make_key(name, &key);

	for (; (event = map_find(&pmus->vendor->events, &key, key_size)); key.number++)
		if (!pmu || tables_unit_is(event->box, pmu))
			return event;
	return NULL;
}

const struct vendor_event *vendor_find(const struct pmu_registry *pmus, const struct pmu *pmu,
				       const char *name)
{
	if (pmu->class != PMU_CORE && pmu->class != PMU_UNCORE)
		return NULL;

	load(pmus, TABLE_EVENTS);
	if (pmu->class == PMU_UNCORE)
		load(pmus, TABLE_UNCORE_EVENTS);
	return find(pmus, pmu, name);
}

const struct vendor_event *vendor_find_any(const struct pmu_registry *pmus, const char *name)
{
	load(pmus, TABLE_EVENTS);
	if (pmus->vendor->has_events && !find(pmus, NULL, name))
		load(pmus, TABLE_UNCORE_EVENTS);
	return find(pmus, NULL, name);
}

const struct vendor_event *vendor_next(const struct pmu_registry *pmus,
				       const struct vendor_event *previous)
{
	if (!previous) {
		load(pmus, TABLE_EVENTS);
		load(pmus, TABLE_UNCORE_EVENTS);
	}
	return map_next(&pmus->vendor->events, previous);
}
