/* SPDX-License-Identifier: MIT */
#pragma once

/* A key says what an event counts, however it was spelled, in words that any daemon will match. */

#include "daemon/event/spec.h"

/* These return NULL if memory runs out. An event that has no PMU here has an empty key. */
char *key_of(const struct event_spec *spec);

/* Format 1 of the saved state has keys that follow the spelling. Other keys come back unchanged. */
char *key_respell(const char *key, const struct pmu_registry *pmus);
