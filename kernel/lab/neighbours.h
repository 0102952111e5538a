/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/*
 * Some faults need a CPU's first or last event, and cannot show beside the events of other tools.
 * An experiment that sees no fault there has found out nothing.
 */

#include "kernel/lab/lab.h"

enum neighbours {
	NEIGHBOURS_NONE,
	NEIGHBOURS_CPU_WIDE, /* in the context that software events join */
	NEIGHBOURS_CGROUP,   /* enabled cgroup events, on any core PMU */
	NEIGHBOURS_UNKNOWN,
};

/* What the experiment's CPU has. Call it before opening any event there. */
enum neighbours neighbours_look(void);

/* Like conclude(), but "ok" becomes "skipped" if the neighbours found are at least `hiding`. */
_Noreturn void conclude_beside(bool affected, enum neighbours found, enum neighbours hiding);
