/* SPDX-License-Identifier: MIT */
#pragma once

#include "cgperf.h"

/* The root of a reading's arena. */
struct reading {
	struct cgperf_reading public;
	bool by_path; /* What identifies its cgroups: the path, or else the id. */
};
