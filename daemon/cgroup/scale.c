/* SPDX-License-Identifier: MIT */

#include "daemon/cgroup/scale.h"

/*
 * An interval that was measured for less than this share of its time says little about its rate.
 * MAX_EVENTS events on four counters get twice as much.
 */
#define THIN_SAMPLE 64

/* Multiplexing gives an event its turn well within this. A longer wait is starvation. */
#define MAX_UNMEASURED_NS NSEC_PER_SEC

/*
 * A light cgroup's interval stays open until it has been measured for this long, or has run in this
 * many intervals. Otherwise one odd time slice would set the rate for all that were missed.
 */
#define MIN_SAMPLE_NS (10 * NSEC_PER_MSEC)
#define MAX_EXTENSIONS 30

uint64_t tally_extrapolate(const struct tally *sample, uint64_t ns)
{
	unsigned __int128 count;

	if (sample->running_ns == 0)
		return 0;

	/* Rounds to nearest: rounding down would lose half a count of a rare event every second. */
	count = ((unsigned __int128)sample->raw * ns + sample->running_ns / 2) / sample->running_ns;
	return (uint64_t)MIN(count, INT64_MAX);
}

static uint64_t estimate(const struct scaler *s, const struct tally *history)
{
	const struct tally interval = { .raw = s->raw, .running_ns = s->running_ns };
	uint64_t missed_ns = s->enabled_ns - s->running_ns;

	if (missed_ns == 0)
		return 0;
	if (s->running_ns == 0)
		return tally_extrapolate(history, MIN(missed_ns, MAX_UNMEASURED_NS));
	if (s->running_ns < s->enabled_ns / THIN_SAMPLE)
		return tally_extrapolate(history, missed_ns);
	return tally_extrapolate(&interval, missed_ns);
}

/* An estimate that was too high is never taken back. Later ones make up for it. */
static uint64_t raise_advance(struct scaler *s, uint64_t estimated)
{
	uint64_t growth = estimated > s->advance ? estimated - s->advance : 0;

	s->advance += growth;
	return growth;
}

uint64_t scaler_add(struct scaler *s, const struct tally *measured, const struct tally *history)
{
	struct tally total = *history;

	s->raw += measured->raw;
	s->enabled_ns += measured->enabled_ns;
	s->running_ns += measured->running_ns;

	tally_add(&total, measured);
	return raise_advance(s, estimate(s, &total));
}

void scaler_close(struct scaler *s, const struct tally *history)
{
	if (s->running_ns == 0)
		return;
	if (s->running_ns < MIN_SAMPLE_NS && s->extensions++ < MAX_EXTENSIONS)
		return;
	*s = (struct scaler){ .advance = s->advance - MIN(s->advance, estimate(s, history)) };
}
