/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#pragma once

/* Each CPU's share of the perf event array. */
#define HOOK_EVENTS 32
