/* SPDX-License-Identifier: MIT */
#pragma once

/* The vendors' event names, from libpfm4. It is initialised on first use, and opens no event. */

#include "daemon/event/entry.h"

struct pfm_event {
	struct perf_event_attr attr; /* Only the type and the configs. */
	unsigned modifiers;
	size_t name_length; /* Without the modifiers of perf's that followed. */
};

/*
 * Returns -ENOENT if libpfm4 has no such event, or -EINVAL with *ret_reason if it objects to the
 * unit masks or modifiers; or -EBADE, likewise, if its code is known to be wrong.
 */
int pfm_encode(const char *name, struct pfm_event *ret, const char **ret_reason);

/* Whether libpfm4 has this event and first unit mask for any CPU of this architecture. */
bool pfm_any_cpu_has(const char *name);

/* Every EVENT and EVENT:UMASK of this machine, including those that are not valid alone. */
int pfm_foreach(bool with_generic, catalog_visitor visit, void *userdata);
