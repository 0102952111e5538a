/* SPDX-License-Identifier: MIT */
#pragma once

/* What stat's command line asks for. */

#include "common/buffer.h"

struct stat_options {
	struct buffer events, cgroups; /* Lists with commas. Their data is NULL unless given. */
	bool all, recursive, per_cpu, append;
	uint64_t interval_ns, interval_count, timeout_ns; /* 0 unless given. */
	const char *separator, *output;
	char **command; /* NULL if there is none. */
};

/* Exits on wrong usage. */
int stat_options_parse(struct stat_options *o, int argc, char **argv);
void stat_options_clear(struct stat_options *o);
