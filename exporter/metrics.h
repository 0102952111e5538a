/* SPDX-License-Identifier: MIT */
#pragma once

/* From the daemon's answers to the text of a scrape. */

#include "exporter/exposition.h"
#include "exporter/selection.h"

/* Running ratios below the root are left out of a scrape that they would take past this size. */
#define METRICS_SIZE_TARGET 5000000

struct metrics_options {
	struct selection selection;
	bool raw;
	bool cadvisor;
};

struct scrape {
	enum format format;
	const struct query *query;

	/* Both are NULL if the daemon did not answer. */
	const struct cgperf_reading *reading;
	const struct cgperf_status *status;

	uint64_t connections, dropped_connections;
};

/* Turns the daemon's answers into the body of a scrape. out is empty. Does no I/O. */
int metrics_write(const struct metrics_options *options, const struct scrape *scrape,
		  struct buffer *out);
