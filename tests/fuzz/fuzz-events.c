/* SPDX-License-Identifier: MIT */

/* The input is a list of events. Its length chooses the machine. */

#include "daemon/event/parse.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/machines.h"

static void check_spec(struct pmu_registry *pmus, const struct event_spec *spec, const char *text)
{
	_cleanup_(event_list_clear) struct event_list alone = { 0 };

	check(spec->name[0] != '\0' && is_utf8(spec->name) && !strpbrk(spec->name, "\r\n"));
	check(spec->offset < strlen(text));
	check(spec->scale > 0);
	for (size_t i = 0; i < spec->n_bindings; i++) {
		const struct perf_event_attr *attr = &spec->bindings[i].attr;

		check(attr->sample_period == 0 && !attr->precise_ip);
		check(attr->type != PERF_TYPE_BREAKPOINT);
		check(spec->kind != EVENT_UNCORE || spec->bindings[i].pmu);
	}

	/* Unless the user chose it, the name is a way to ask for the same event. */
	if (strcasestr(text, "name"))
		return;
	check(event_list_parse(&alone, pmus, spec->name, NULL) == 0 && alone.n_specs == 1);
	check_same(alone.specs[0].name, spec->name);

	/* A group is pinned or exclusive as a whole, whichever of its members asked for that. */
	for (size_t i = 0; spec->group > 0 && i < MIN(spec->n_bindings, alone.specs[0].n_bindings);
	     i++) {
		alone.specs[0].bindings[i].attr.pinned = spec->bindings[i].attr.pinned;
		alone.specs[0].bindings[i].attr.exclusive = spec->bindings[i].attr.exclusive;
	}
	check(event_spec_same_event(&alone.specs[0], spec));
}

void fuzz_one(const char *data, size_t size)
{
	_cleanup_(event_list_clear) struct event_list list = { 0 }, again = { 0 };
	_cleanup_(buffer_clear) struct buffer joined = { 0 };
	struct pmu_registry *pmus = fuzz_machine(size).pmus;
	struct event_error error = { 0 };
	int r = event_list_parse(&list, pmus, data, &error);

	if (r < 0) {
		check(r == -EINVAL || r == -E2BIG);
		check(list.n_specs == 0);
		check(error.offset <= strlen(data));
		check(startswith(error.message, "column ") && *error.reason);
		check(is_utf8(error.message) && !strpbrk(error.message, "\r\n"));
		free(error.message);
		return;
	}

	check(list.n_specs > 0 && list.n_specs <= MAX_EVENTS);
	for (size_t i = 0; i < list.n_specs; i++)
		check_spec(pmus, &list.specs[i], data);

	event_text_join_lines(data, strlen(data), &joined);
	check(event_list_parse(&again, pmus, joined.data, NULL) == 0);
	check_same_events(&list, &again);
}
