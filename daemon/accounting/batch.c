/* SPDX-License-Identifier: MIT */

/* A charge goes into its account at once, and into the parent's inflow, which is rolled up last. */

#include <assert.h>

#include "daemon/accounting/batch.h"

/* What an account's children have gained in the batch. */
struct inflow {
	struct account *next;
	size_t n_slots;
	struct {
		struct tally all;
		struct tally young; /* Of the children that had no full sample yet. */
	} slots[];
};

/* Makes room in the account and its ancestors, so that rolling up cannot fail. */
static int prepare(struct batch *batch, struct account *a, size_t n_slots)
{
	struct account *last = NULL, *p;

	if (tallies_reserve(&a->total, n_slots) < 0)
		return -ENOMEM;

	for (p = a->parent; p && !p->inflow; last = p, p = p->parent) {
		if (tallies_reserve(&p->total, n_slots) >= 0)
			p->inflow = calloc(1, sizeof(struct inflow) +
						      n_slots * sizeof(p->inflow->slots[0]));
		if (!p->inflow) {
			for (a = a->parent; a != p; a = a->parent)
				free(TAKE_PTR(a->inflow));
			return -ENOMEM;
		}
		p->inflow->n_slots = n_slots;
		p->inflow->next = p->parent;
	}

	if (last) {
		last->inflow->next = batch->ancestors;
		batch->ancestors = a->parent;
	}
	return 0;
}

static void gain(const struct batch *batch, struct account *a, unsigned slot, const struct tally *t)
{
	struct inflow *in = a->parent ? a->parent->inflow : NULL;

	if (in) {
		assert(slot < in->n_slots);
		tally_add(&in->slots[slot].all, t);
		if (batch->multiplexed[slot] && a->total.by_slot[slot].running_ns < FULL_SAMPLE_NS)
			tally_add(&in->slots[slot].young, t);
	}
	tally_add(&a->total.by_slot[slot], t);
}

static int book(struct batch *batch, struct account *a, const struct charge *charge, size_t n_slots)
{
	struct tally tallies[MAX_SLOTS];
	int r;

	memset(tallies, 0, n_slots * sizeof(*tallies));
	for (size_t i = 0; i < charge->n_samples; i++)
		tallies[charge->samples[i].slot] = charge->samples[i].tally;

	r = cpu_table_add(&a->own, batch->cpu, &(struct tallies){ n_slots, tallies });
	if (r >= 0 && batch->booked)
		batch->booked(batch, a->id, charge);
	return r;
}

int batch_add(struct batch *batch, struct account *a, struct charge *charge)
{
	struct sample *first = charge->samples, *end = first + charge->n_samples;
	size_t n_slots = 0, n_scalers = 0;

	for (const struct sample *s = first; s < end; s++) {
		assert(s->slot < MAX_SLOTS);
		batch->multiplexed[s->slot] = s->multiplexed;
		batch->missed_time |= s->multiplexed && s->tally.running_ns < s->tally.enabled_ns;
		n_slots = MAX(n_slots, s->slot + 1);
		if (s->multiplexed)
			n_scalers = MAX(n_scalers, s->slot + 1);
	}

	if (prepare(batch, a, n_slots) < 0 || GROW_ZEROED(a->scalers, a->n_scalers, n_scalers) < 0)
		return -ENOMEM;

	for (struct sample *s = first; s < end; s++)
		if (s->multiplexed)
			s->tally.estimated = scaler_add(&a->scalers[s->slot], &s->tally,
							&a->total.by_slot[s->slot], batch->time_ns);

	if (book(batch, a, charge, n_slots) < 0)
		return -ENOMEM;
	for (const struct sample *s = first; s < end; s++)
		gain(batch, a, s->slot, &s->tally);
	return 0;
}

/*
 * A short job misses its event's turn, or sees only its own start or end. Its own estimate is then
 * missing or biased, so the parent estimates all such children together, and books the difference.
 * That may be negative, but never takes the parent below the sum of its children.
 */
static uint64_t correct_estimate(struct batch *batch, struct account *a, unsigned slot)
{
	const struct tally *young = &a->inflow->slots[slot].young;
	struct sample sample = { .slot = slot };
	struct joint_scaler *joint;
	uint64_t estimate;

	if (young->enabled_ns == 0 ||
	    GROW_ZEROED(a->joint_scalers, a->n_joint_scalers, slot + 1) < 0)
		return 0;

	joint = &a->joint_scalers[slot];
	estimate = scaler_add(&joint->scaler, young, &a->total.by_slot[slot], batch->time_ns);
	estimate = MAX(estimate, young->estimated - MIN(young->estimated, joint->surplus));
	sample.tally.estimated = estimate - young->estimated;
	if (sample.tally.estimated == 0 ||
	    book(batch, a, &(struct charge){ .n_samples = 1, .samples = &sample }, slot + 1) < 0)
		return 0;

	joint->surplus += sample.tally.estimated;
	return sample.tally.estimated;
}

void batch_roll_up(struct batch *batch)
{
	while (batch->ancestors) {
		struct account *a = batch->ancestors;
		struct inflow *in = a->inflow;

		for (unsigned slot = 0; slot < in->n_slots; slot++) {
			in->slots[slot].all.estimated += correct_estimate(batch, a, slot);
			gain(batch, a, slot, &in->slots[slot].all);
		}
		batch->ancestors = in->next;
		free(TAKE_PTR(a->inflow));
	}
}
