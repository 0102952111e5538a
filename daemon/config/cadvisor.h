/* SPDX-License-Identifier: MIT */
#pragma once

/* The file that cAdvisor takes as --perf_events_config. */

#include "common/log.h"
#include "daemon/event/pmu.h"

bool cadvisor_detect(const char *text);

/* `place` is where the JSON has them, such as core.events[2]. */
typedef int (*cadvisor_visitor)(const char *events, const char *place, void *userdata);

/* Visits each event or group, rewritten in perf's syntax. `path` is only for messages. */
int cadvisor_translate(const char *text, const char *path, const struct pmu_registry *pmus,
		       cadvisor_visitor visit, void *userdata, char **ret_message);
