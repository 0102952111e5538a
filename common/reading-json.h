/* SPDX-License-Identifier: MIT */
#pragma once

#include "cgperf.h"
#include "common/json-writer.h"

/* The parts of a reading, written the same way by the daemon and by the library. */

const char *state_to_string(enum cgperf_state state);
int state_from_string(const char *name, enum cgperf_state *ret);

void json_put_counters(struct buffer *b, const char *key, const char *const *events,
		       size_t n_events, const struct cgperf_counter *counters);
void json_put_cgroup(struct buffer *b, const char *const *events, size_t n_events,
		     const struct cgperf_cgroup *cgroup);
void json_put_uncore(struct buffer *b, const struct cgperf_uncore *uncore);
