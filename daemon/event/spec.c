/* SPDX-License-Identifier: MIT */

/* Copies, compares and frees parsed events. */

#include "daemon/event/spec.h"

int event_spec_copy(const struct event_spec *spec, struct event_spec *ret)
{
	struct event_spec copy = *spec;

	copy.name = strdup(spec->name);
	copy.unit = spec->unit ? strdup(spec->unit) : NULL;
	copy.bindings = calloc(MAX(spec->n_bindings, 1), sizeof(*spec->bindings));
	if (!copy.name || (spec->unit && !copy.unit) || !copy.bindings) {
		event_spec_clear(&copy);
		return -ENOMEM;
	}

	for (size_t i = 0; i < spec->n_bindings; i++)
		copy.bindings[i] = spec->bindings[i];
	*ret = copy;
	return 0;
}

void event_spec_clear(struct event_spec *spec)
{
	free(spec->name);
	free(spec->unit);
	free(spec->bindings);
	*spec = (struct event_spec){ 0 };
}

struct perf_event_attr event_binding_canonical(const struct event_binding *binding)
{
	struct perf_event_attr attr = binding->attr;

	if (binding->canonical.type || binding->canonical.config) {
		attr.type = binding->canonical.type;
		attr.config = binding->canonical.config;
	}
	return attr;
}

bool event_spec_same_event(const struct event_spec *a, const struct event_spec *b)
{
	if (a->kind != b->kind || a->n_bindings != b->n_bindings)
		return false;
	if (a->n_bindings == 0)
		return streq(a->name, b->name);

	/* Bindings are in the registry's order, and a canonical code implies its PMU. */
	for (size_t i = 0; i < a->n_bindings; i++) {
		struct perf_event_attr x = event_binding_canonical(&a->bindings[i]);
		struct perf_event_attr y = event_binding_canonical(&b->bindings[i]);

		/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the ABI has no padding. */
		if (memcmp(&x, &y, sizeof(x)) != 0)
			return false;
	}
	return true;
}

const struct event_binding *event_spec_binding_on(const struct event_spec *spec, unsigned cpu)
{
	for (size_t i = 0; i < spec->n_bindings; i++) {
		const struct event_binding *binding = &spec->bindings[i];
		const struct cpuset *cpus = binding->pmu ? pmu_cpus(binding->pmu) : NULL;

		if (!cpus || cpuset_has(cpus, cpu))
			return binding;
	}
	return NULL;
}

void event_list_clear(struct event_list *list)
{
	for (size_t i = 0; i < list->n_specs; i++)
		event_spec_clear(&list->specs[i]);
	free(list->specs);
	*list = (struct event_list){ 0 };
}
