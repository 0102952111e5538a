/* SPDX-License-Identifier: MIT */

/* Lists the generic events, the aliases in sysfs and libpfm4's names, keeping those that parse. */

#include <fnmatch.h>

#include "daemon/event/catalog.h"
#include "daemon/event/generic.h"
#include "daemon/event/parse.h"
#include "daemon/event/pfm.h"
#include "daemon/event/pmu-private.h"

struct search {
	struct pmu_registry *pmus;
	const char *pattern;
	catalog_visitor visit;
	void *userdata;
};

static bool name_matches(const char *name, const char *pattern)
{
	if (!pattern)
		return true;
	if (strpbrk(pattern, "*?["))
		return fnmatch(pattern, name, FNM_CASEFOLD) == 0;
	return strcasestr(name, pattern);
}

static bool entry_matches(const struct catalog_entry *entry, const char *pattern)
{
	for (const char *const *alias = entry->aliases; *alias; alias++)
		if (name_matches(*alias, pattern))
			return true;
	return name_matches(entry->name, pattern);
}

static int offer(const struct catalog_entry *entry, void *userdata)
{
	const struct search *search = userdata;
	_cleanup_(event_list_clear) struct event_list list = { 0 };
	struct catalog_entry parsed = *entry;
	struct pfm_event pfm;
	const char *reason;
	int r;

	if (!entry_matches(entry, search->pattern))
		return 0;

	/* Many of libpfm4's names need a further unit mask. It refuses them faster than we do. */
	r = streq(entry->category, "pfm") ? pfm_encode(entry->name, &pfm, &reason) : 0;
	if (r < 0)
		return r == -ENOMEM ? r : 0;
	r = event_list_parse(&list, search->pmus, entry->name, NULL);
	if (r < 0)
		return r == -ENOMEM ? r : 0;

	parsed.spec = &list.specs[0];
	return search->visit(&parsed, search->userdata);
}

/* The boxes of one kind are listed once, under the name that stands for them all. */
static bool is_first_with_alias(const struct pmu_registry *pmus, const struct pmu *pmu,
				const char *alias)
{
	for (const struct pmu *other = pmus->pmus; other != pmu; other = other->next)
		if (streq(other->family, pmu->family) && pmu_alias(other, alias))
			return false;
	return true;
}

static int offer_alias(struct search *search, const struct pmu *pmu, const struct pmu_file *file)
{
	bool is_core = pmu->class == PMU_CORE;
	_cleanup_free_ char *name = NULL;
	struct event_code code;
	struct catalog_entry entry = {
		.aliases = (const char *const[]){ is_core && !generic_find(file->name, &code)
							  ? file->name
							  : NULL,
						  NULL },
		.category = "pmu",
		.pmu = is_core ? pmu->name : pmu->family,
		.description = file->text,
	};

	if (!pmu_file_is_alias(file->name) ||
	    (!is_core && !is_first_with_alias(search->pmus, pmu, file->name)))
		return 0;

	entry.name = name = str_printf("%s/%s/", entry.pmu, file->name);
	return name ? offer(&entry, search) : -ENOMEM;
}

int catalog_foreach(struct pmu_registry *pmus, const char *pattern, catalog_visitor visit,
		    void *userdata)
{
	struct search search = { pmus, pattern, visit, userdata };
	int r = generic_foreach(offer, &search);

	if (r < 0)
		return r;
	PMU_FOREACH(pmu, pmus)
		for (size_t i = 0; i < pmu->events.n_files; i++) {
			r = offer_alias(&search, pmu, &pmu->events.files[i]);
			if (r < 0)
				return r;
		}
	return pfm_foreach(false, offer, &search);
}
