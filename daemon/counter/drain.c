/* SPDX-License-Identifier: MIT */

#include "daemon/counter/drain.h"

static struct sample read_field(const struct field *field, const __u64 *row)
{
	struct sample sample = {
		.slot = field->slot,
		.multiplexed = field->running_column > 0,
		.tally.enabled_ns = row[COLUMN_CLOCK],
	};

	if (field->coverage == COVERAGE_FULL || field->coverage == COVERAGE_MEASURED)
		sample.tally.raw = row[field->count_column];

	/* The two clocks are read a moment apart, so one can be a little ahead. */
	if (field->coverage == COVERAGE_MEASURED)
		sample.tally.running_ns = MIN(row[field->running_column], row[COLUMN_CLOCK]);
	else if (field->coverage == COVERAGE_FULL)
		sample.tally.running_ns = row[COLUMN_CLOCK];
	return sample;
}

static void drain_row(const struct drain *d, const struct layout *layout, __u64 *row)
{
	struct sample samples[MAX_CPU_EVENTS];
	struct charge charge = {
		.owner = row[COLUMN_OWNER],
		.parent = row[COLUMN_PARENT],
		.cpu = d->cpu,
		.samples = samples,
	};

	for (size_t i = 0; i < layout->n_fields; i++) {
		const struct field *field = &layout->fields[i];

		if (field->coverage == COVERAGE_IGNORED)
			continue;
		samples[charge.n_samples++] = read_field(field, row);
		charge.n_slots = MAX(charge.n_slots, (size_t)field->slot + 1);
	}

	if (charge.n_samples > 0)
		d->handler(&charge, d->userdata);
	memset(row, 0, layout->row_words * sizeof(*row));
}

void drain_sealed(const struct drain *d, const struct layout *layout)
{
	struct journal *j = d->journal;
	__u64 *overflow = &j->words[OVERFLOW_ROW(d->queue_words, j->n_seals - 1)];
	__u64 sealed = j->sealed;

	for (__u64 position = j->tail; position < sealed; position += layout->row_words)
		drain_row(d, layout, &j->words[position & (d->queue_words - 1)]);
	if (overflow[COLUMN_OWNER] == OWNER_LOST)
		drain_row(d, layout, overflow);

	__atomic_store_n(&j->tail, sealed, __ATOMIC_RELEASE);
}
