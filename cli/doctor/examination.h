/* SPDX-License-Identifier: MIT */
#pragma once

/* All that doctor finds out, gathered before anything is printed so that the verdict can be first.
 */

#include "cgperf.h"
#include "cli/doctor/prerequisites.h"
#include "kernel/reproducers/faults.h"

struct check {
	const char *name;
	const struct fault *fault; /* NULL for a prerequisite */
	struct finding finding;
};

struct examination {
	struct check *checks; /* The prerequisites, by enum prerequisite_id, then the faults. */
	size_t n_checks;
	struct cgperf_status
		*status; /* NULL if no daemon answered, and then daemon_error is set. */
	char *daemon_error;
};

/* Fails only if memory runs out. */
int examine(struct examination *e);
void examination_clear(struct examination *e);

static inline bool is_missing(const struct examination *e, enum prerequisite_id id)
{
	return e->checks[id].finding.verdict == VERDICT_AFFECTED;
}

#define CHECK_FOREACH(check, e) \
	for (const struct check *check = (e)->checks; check < (e)->checks + (e)->n_checks; check++)
