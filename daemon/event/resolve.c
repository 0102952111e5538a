/* SPDX-License-Identifier: MIT */

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>

#include "common/escape.h"
#include "daemon/event/encode.h"
#include "daemon/event/generic.h"
#include "daemon/event/modifiers.h"
#include "daemon/event/number.h"
#include "daemon/event/pfm.h"
#include "daemon/event/resolve.h"
#include "daemon/event/suggest.h"

/* The resolve_*() functions return 1 if the event was theirs, 0 if not, or a negative errno. */
struct resolver {
	const struct pmu_registry *pmus;
	const struct event_syntax *event;
	struct event_spec *spec;
	struct event_error *error;
	unsigned modifiers;
	char head[MAX_EVENT_LENGTH + 1]; /* The word up to its first colon. */
	const char *tail;                /* The rest, with that colon. */
};

static enum event_kind kind_of(const struct pmu *pmu)
{
	return pmu->class == PMU_UNCORE     ? EVENT_UNCORE
	       : pmu->class == PMU_SOFTWARE ? EVENT_SOFTWARE
					    : EVENT_HARDWARE;
}

static int add_binding(struct resolver *r, const struct event_binding *binding)
{
	struct event_spec *spec = r->spec;
	struct event_binding *bindings;

	bindings = reallocarray(spec->bindings, spec->n_bindings + 1, sizeof(*bindings));
	if (!bindings)
		return -ENOMEM;
	spec->bindings = bindings;
	spec->bindings[spec->n_bindings++] = *binding;
	return 1;
}

/* Takes what is left of the word, from a colon on, for modifiers. */
static int take_modifiers(struct resolver *r, const char *rest)
{
	size_t offset = r->event->offset + (size_t)(rest - r->event->word);

	if (!*rest)
		return 0;
	if (!rest[1])
		return event_fail(r->error, offset,
				  "expected modifiers after \":\", such as u or k");
	return modifiers_parse(rest + 1, strlen(rest + 1), offset + 1, &r->modifiers, r->error);
}

static int bind_to_cores(struct resolver *r, const struct perf_event_attr *attr)
{
	if (r->pmus->n_core == 0)
		return add_binding(r, &(struct event_binding){ .attr = *attr });

	PMU_FOREACH(pmu, r->pmus) {
		struct event_binding binding;
		struct perf_event_attr generic;

		if (pmu->class != PMU_CORE)
			continue;

		binding = encode_generic(r->pmus, pmu,
					 (struct event_code){ attr->type, attr->config });
		generic = binding.attr;
		binding.attr = *attr;
		binding.attr.type = generic.type;
		binding.attr.config = generic.config;
		if (add_binding(r, &binding) < 0)
			return -ENOMEM;
	}
	return 1;
}

/* For an event that names no PMU. Without `pmu`, a hardware event goes to every core type. */
static int bind_plain(struct resolver *r, struct perf_event_attr attr, const struct pmu *pmu,
		      const char *rest)
{
	int k;

	k = take_modifiers(r, rest);
	if (k < 0)
		return k;
	k = encode_plain_terms(r->event, &attr, r->error);
	if (k < 0)
		return k;

	if (pmu) {
		r->spec->kind = kind_of(pmu);
		return add_binding(r, &(struct event_binding){ .attr = attr, .pmu = pmu });
	}
	if (attr.type == PERF_TYPE_SOFTWARE || attr.type == PERF_TYPE_TRACEPOINT) {
		r->spec->kind = EVENT_SOFTWARE;
		return add_binding(r, &(struct event_binding){ .attr = attr });
	}
	r->spec->kind = EVENT_HARDWARE;
	return bind_to_cores(r, &attr);
}

static int bind_encoding(struct resolver *r, const struct encoding *encoding)
{
	const struct pmu *pmu = encoding->binding.pmu;
	const char *alias = encoding->alias;
	const char *scale_text = alias ? pmu_alias_property(pmu, alias, ".scale") : NULL;
	const char *unit = alias ? pmu_alias_property(pmu, alias, ".unit") : NULL;
	double scale = scale_text ? strtod(scale_text, NULL) : 1;
	struct event_spec *spec = r->spec;

	if (!isfinite(scale) || scale <= 0)
		return event_fail(r->error, r->event->offset,
				  "sysfs gives \"%s\" a scale that is not a positive number",
				  alias);

	if (spec->n_bindings > 0) {
		const struct pmu *first = spec->bindings[0].pmu;

		if (!pmu_same_family(first, pmu) || scale != spec->scale)
			return event_fail(r->error, r->event->offset,
					  "\"%s\" fits both %s and %s, whose counts do not add up; "
					  "name one, as in %s/%s/",
					  r->head, first->name, pmu->name, first->family,
					  alias ?: "...");
	} else if (unit && *unit && utf8_is_valid(unit)) {
		spec->unit = strdup(unit);
		if (!spec->unit)
			return -ENOMEM;
	}

	spec->kind = kind_of(pmu);
	spec->scale = scale;
	r->modifiers |= encoding->modifiers;
	return add_binding(r, &encoding->binding);
}

typedef bool (*pmu_filter)(const struct pmu *pmu, const char *word);

static bool is_named(const struct pmu *pmu, const char *word)
{
	return strcasecmp(pmu->name, word) == 0;
}

static bool is_any_core(const struct pmu *pmu, const char *word)
{
	return pmu->class == PMU_CORE && strcasecmp(word, "cpu") == 0;
}

/* As in perf, the "uncore_" in front and the box's number at the end may be left out. */
static bool is_matched(const struct pmu *pmu, const char *word)
{
	const char *names[] = { pmu->name, pmu->family, startswith(pmu->name, "uncore_"),
				startswith(pmu->family, "uncore_") };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i] && fnmatch(word, names[i], FNM_CASEFOLD) == 0)
			return true;
	return false;
}

static bool has_alias(const struct pmu *pmu, const char *word)
{
	return pmu->class != PMU_UNUSABLE && pmu_alias(pmu, word);
}

static bool is_core_with_alias(const struct pmu *pmu, const char *word)
{
	return pmu->class == PMU_CORE && pmu_alias(pmu, word);
}

/* Binds to each PMU that passes the filter. Of several, those that lack a term are left out. */
static int bind_to_pmus(struct resolver *r, pmu_filter filter, const char *alias)
{
	int result = 0;

	PMU_FOREACH(pmu, r->pmus) {
		struct encoding encoding;

		if (!filter(pmu, r->head))
			continue;
		if (pmu->class == PMU_UNUSABLE)
			return event_fail(
				r->error, r->event->offset,
				"%s is for sampling, tracing or probing, and cgperf only counts",
				pmu->name);

		result = encode_terms(r->pmus, pmu, alias, r->event, &encoding, r->error);
		if (result >= 0)
			result = bind_encoding(r, &encoding);
		if (result < 0 && result != -ENOENT)
			return result;
	}

	if (r->spec->n_bindings > 0)
		return 1;
	return result == -ENOENT ? -EINVAL : result;
}

static bool has_pmu(const struct resolver *r, const char *prefix)
{
	PMU_FOREACH(pmu, r->pmus)
		if (startswith(pmu->name, prefix))
			return true;
	return false;
}

static int resolve_pmu(struct resolver *r)
{
	static const pmu_filter filters[] = { is_named, is_any_core, is_matched };

	if (!r->event->has_terms || *r->tail)
		return 0;

	for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
		int k = bind_to_pmus(r, filters[i], NULL);

		if (k != 0)
			return k;
	}

	/* Most virtual machines have neither, and a fleet's configuration should load there too. */
	if (strcasecmp(r->head, "cpu") == 0) {
		r->spec->kind = EVENT_HARDWARE;
		return 1;
	}
	if (strncasecmp(r->head, "uncore_", strlen("uncore_")) == 0 && !has_pmu(r, "uncore_")) {
		r->spec->kind = EVENT_UNCORE;
		return 1;
	}
	return 0;
}

/* A generic name, an alias from sysfs or a raw code, with nothing but modifiers after it. */
static int resolve_head(struct resolver *r)
{
	struct event_code code = { .type = PERF_TYPE_RAW };
	int k;

	if (!generic_find(r->head, &code)) {
		k = bind_to_pmus(r, is_core_with_alias, r->head);
		if (k == 0)
			k = bind_to_pmus(r, has_alias, r->head);
		if (k != 0)
			return k < 0 ? k : take_modifiers(r, r->tail) ?: 1;

		code.type = PERF_TYPE_RAW;
		k = number_parse_raw(r->head, &code.config);
		if (k == -ERANGE)
			return event_fail(r->error, r->event->offset,
					  "a raw event has at most 16 hexadecimal digits");
		if (k < 0)
			return 0;
	}
	return bind_plain(r, (struct perf_event_attr){ .type = code.type, .config = code.config },
			  NULL, r->tail);
}

static int resolve_name(struct resolver *r)
{
	return !*r->tail || modifiers_valid(r->tail + 1) ? resolve_head(r) : 0;
}

static int resolve_tracepoint(struct resolver *r)
{
	static const char *const mounts[] = { "kernel/tracing", "kernel/debug/tracing" };
	const char *name = r->tail + !!*r->tail;
	int length = (int)strcspn(name, ":");

	/* The word has no slash, so only dots could lead out of the directory. */
	if (length == 0 || strchr(r->event->word, '.'))
		return 0;

	for (size_t i = 0; i < ARRAY_SIZE(mounts); i++) {
		_cleanup_free_ char *text = NULL;
		uint64_t id;

		if (pmu_registry_read(r->pmus, &text, "%s/events/%s/%.*s/id", mounts[i], r->head,
				      length, name) >= 0 &&
		    number_parse(text, &id) >= 0)
			return bind_plain(r,
					  (struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
								    .config = id },
					  NULL, name + length);
	}
	return 0;
}

static int resolve_pfm(struct resolver *r)
{
	const struct pmu *pmu = NULL;
	struct pfm_event pfm;
	const char *reason, *rest;
	int k;

	k = pfm_encode(r->event->word, &pfm, &reason);
	if (k < 0)
		return k == -ENOMEM ? k : 0;
	r->modifiers |= pfm.modifiers;

	/* On a hybrid x86 machine the raw type is that of the big cores, whose code this is. */
	if (pfm.attr.type >= PERF_TYPE_RAW)
		pmu = pmu_registry_find_type(r->pmus, pfm.attr.type);
	if (pfm.attr.type > PERF_TYPE_RAW && (!pmu || pmu->class == PMU_UNUSABLE))
		return 0;
	rest = r->event->word + pfm.name_length;
	if (!pmu || pmu->class != PMU_UNCORE || strstr(r->event->word, "::"))
		return bind_plain(r, pfm.attr, pmu, rest);

	/* Unless told which box, libpfm4 takes the first, whose count would pass for the total. */
	PMU_FOREACH(box, r->pmus) {
		pfm.attr.type = box->type;
		k = pmu_same_family(box, pmu) ? bind_plain(r, pfm.attr, box, rest) : 0;
		if (k < 0)
			return k;
	}
	return 1;
}

/* Last, so that a known name with something else after it is blamed on the modifier. */
static int resolve_bad_modifier(struct resolver *r)
{
	return *r->tail ? resolve_head(r) : 0;
}

static int consider_entry(const struct catalog_entry *entry, void *suggestion)
{
	suggestion_consider(suggestion, entry->name);
	for (const char *const *alias = entry->aliases; *alias; alias++)
		suggestion_consider(suggestion, *alias);
	return 0;
}

static void suggest_event(const struct resolver *r, struct suggestion *suggestion)
{
	generic_foreach(consider_entry, suggestion);

	PMU_FOREACH(pmu, r->pmus) {
		if (r->event->has_terms) {
			suggestion_consider(suggestion, pmu->family);
			suggestion_consider(suggestion, pmu->name);
		}
		for (size_t i = 0; i < pmu->events.n_files; i++)
			if (pmu_file_is_alias(pmu->events.files[i].name))
				suggestion_consider(suggestion, pmu->events.files[i].name);
	}

	pfm_foreach(true, consider_entry, suggestion);
}

static int explain_unknown(struct resolver *r)
{
	const struct event_syntax *event = r->event;
	const char *name = *r->tail && modifiers_valid(r->tail + 1) ? r->head : event->word;
	struct suggestion suggestion = { .wanted = name };
	const char *reason, *hint = "; \"cgperf list\" shows the names";
	struct pfm_event pfm;

	if (streq(name, "duration_time") || streq(name, "user_time") || streq(name, "system_time"))
		return event_fail(
			r->error, event->offset,
			"perf works out \"%s\" itself, and the kernel has no such counter; "
			"cpu-clock counts CPU time",
			name);
	if (streq(r->head, "mem") && *r->tail)
		return event_fail(r->error, event->offset, "cgperf does not count breakpoints");
	if (!event->has_terms && strpbrk(name, "*?["))
		return event_fail(r->error, event->offset,
				  "only a PMU's name may have wildcards; name each event of \"%s\"",
				  name);

	suggest_event(r, &suggestion);
	if (pfm_encode(event->word, &pfm, &reason) == -EINVAL)
		return event_fail(r->error, event->offset, "\"%s\": %s%s", event->word, reason,
				  suggestion.text[0] && suggestion.distance ? suggestion.text
									    : hint);

	if (suggestion.text[0] && suggestion.distance > 0)
		hint = suggestion.text;
	else if (name == event->word && *r->tail && islower((unsigned char)r->tail[1]))
		hint = "; tracepoints are looked up in /sys/kernel/tracing/events";
	return event_fail(r->error, event->offset, "unknown %s \"%s\"%s",
			  event->has_terms ? "PMU or event" : "event", name, hint);
}

static bool is_clock(const struct event_spec *spec)
{
	const struct perf_event_attr *attr = spec->n_bindings ? &spec->bindings[0].attr : NULL;

	return attr && attr->type == PERF_TYPE_SOFTWARE &&
	       (attr->config == PERF_COUNT_SW_CPU_CLOCK ||
		attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

int event_resolve(const struct pmu_registry *pmus, const struct event_syntax *event,
		  struct event_spec *spec, unsigned *ret_modifiers, struct event_error *error)
{
	static int (*const steps[])(struct resolver *r) = {
		resolve_pmu, resolve_name,         resolve_tracepoint,
		resolve_pfm, resolve_bad_modifier, explain_unknown,
	};
	struct resolver r = { .pmus = pmus, .event = event, .spec = spec, .error = error };
	int k = 0;

	r.tail = strchrnul(event->word, ':');
	memcpy(r.head, event->word, (size_t)(r.tail - event->word));
	spec->scale = 1;

	for (size_t i = 0; i < ARRAY_SIZE(steps) && k == 0; i++)
		k = steps[i](&r);
	if (k < 0)
		return k;

	k = modifiers_parse(event->modifiers, strlen(event->modifiers), event->modifiers_offset,
			    &r.modifiers, error);
	if (k < 0)
		return k;

	if (!spec->unit && is_clock(spec)) {
		spec->unit = strdup("ns");
		if (!spec->unit)
			return -ENOMEM;
	}

	*ret_modifiers = r.modifiers;
	return 0;
}
