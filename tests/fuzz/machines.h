/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/event/spec.h"

/* The made-up machines of tests/events/machines. */
struct fuzz_machine {
	const char *sysfs;
	struct pmu_registry *pmus;
};

/* Any number names one. 0 is the server. */
struct fuzz_machine fuzz_machine(size_t number);

/* Checks that two lists count the same events, under the same names and in the same groups. */
void check_same_events(const struct event_list *a, const struct event_list *b);
