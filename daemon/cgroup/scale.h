/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/util.h"

/* One event's count. Its value is raw + estimated. */
struct tally {
	uint64_t raw;
	uint64_t estimated; /* For the time that the event spent off the PMU. */
	uint64_t enabled_ns;
	uint64_t running_ns;
};

static inline void tally_add(struct tally *sum, const struct tally *t)
{
	sum->raw += t->raw;
	sum->estimated += t->estimated;
	sum->enabled_ns += t->enabled_ns;
	sum->running_ns += t->running_ns;
}

/* What `ns` would have counted at the sample's rate. 0 if the sample never ran. */
uint64_t tally_extrapolate(const struct tally *sample, uint64_t ns);

/*
 * Estimates what a multiplexed event missed, one interval at a time. Scaling a lifetime total
 * instead would let today's rate rewrite yesterday's count, downwards too. A zeroed struct is
 * ready.
 */
struct scaler {
	/* The open interval. */
	uint64_t raw;
	uint64_t enabled_ns;
	uint64_t running_ns;
	unsigned extensions;

	/* Estimates handed out so far, less those of the closed intervals. */
	uint64_t advance;
};

/*
 * Adds a measurement to the open interval, and returns by how much the estimate has grown.
 * `history` is the total before this measurement, and gives the rate if the interval has too
 * little.
 */
uint64_t scaler_add(struct scaler *s, const struct tally *measured, const struct tally *history);

/* Starts a new interval. One in which the event ran too little carries on instead. */
void scaler_close(struct scaler *s, const struct tally *history);
