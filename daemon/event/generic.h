/* SPDX-License-Identifier: MIT */
#pragma once

/* The events that the kernel names alike on every machine: hardware, cache and software. */

#include "daemon/event/entry.h"

bool generic_find(const char *name, struct event_code *ret);

/* The names of a hardware or software event, ending in NULL. NULL for any other code. */
const char *const *generic_names(struct event_code code);

/* Appends a name that generic_find() turns into this code. Returns false if there is none. */
bool generic_format(struct event_code code, struct buffer *out);

int generic_foreach(catalog_visitor visit, void *userdata);
