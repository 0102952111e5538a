/* SPDX-License-Identifier: MIT */
#pragma once

/* Finds out what an event's words mean on this machine. */

#include "daemon/event/syntax.h"

/*
 * Fills in the kind, scale, unit and bindings of a zeroed spec, which the caller clears even after
 * a failure. The modifiers are returned and not applied, as a group may add to them.
 */
int event_resolve(const struct pmu_registry *pmus, const struct event_syntax *event,
		  struct event_spec *spec, unsigned *ret_modifiers, struct event_error *error);
