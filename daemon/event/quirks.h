/* SPDX-License-Identifier: MIT */
#pragma once

/* What the kernel's drivers do with certain events, which sysfs does not say. */

#include "daemon/event/spec.h"

/* Sets the spec's reason, or else its marks for top-down. Its modifiers must have been applied. */
int quirks_apply(struct event_spec *spec, const struct pmu_registry *pmus);

/* The attributes of the leader for a binding that needs_slots. */
struct perf_event_attr quirks_slots_for(const struct event_binding *binding);
