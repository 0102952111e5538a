/* SPDX-License-Identifier: MIT */

/* A charge goes into its account at once, and into the parent's inflow, which is rolled up last. */

#include <assert.h>

#include "daemon/accounting/batch.h"

/* An account is young for this long after its first charge, unless it has a full sample sooner. */
#define YOUTH_NS (6 * NSEC_PER_SEC)

/* What an account's children have gained in the batch. */
struct inflow {
	struct account *next;
	size_t n_slots;
	struct tally *young; /* By slot, of the children that are young. It follows `all`. */
	struct tally all[];  /* By slot. */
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
						      2 * n_slots * sizeof(struct tally));
		if (!p->inflow) {
			for (a = a->parent; a != p; a = a->parent)
				free(TAKE_PTR(a->inflow));
			return -ENOMEM;
		}
		p->inflow->n_slots = n_slots;
		p->inflow->young = p->inflow->all + n_slots;
		p->inflow->next = p->parent;
	}

	if (last) {
		last->inflow->next = batch->ancestors;
		batch->ancestors = a->parent;
	}
	return 0;
}

static void gain(const struct batch *batch, struct account *a, const struct tallies *gained)
{
	struct inflow *in = a->parent ? a->parent->inflow : NULL;
	uint64_t young_below_ns;

	assert(!in || gained->n_slots <= in->n_slots);

	a->first_charge_ns = a->first_charge_ns ?: batch->time_ns;
	young_below_ns = batch->time_ns - a->first_charge_ns <= YOUTH_NS ? FULL_SAMPLE_NS : 1;

	for (size_t slot = 0; slot < gained->n_slots; slot++) {
		const struct tally *t = &gained->by_slot[slot];

		if (in) {
			tally_add(&in->all[slot], t);
			if (a->total.by_slot[slot].running_ns < young_below_ns &&
			    batch->multiplexed[slot])
				tally_add(&in->young[slot], t);
		}
		tally_add(&a->total.by_slot[slot], t);
	}
}

/* Adds to the account's own counts, and gives the charge by slot. Set the size of *ret first. */
static int book(struct batch *batch, struct account *a, const struct charge *charge,
		struct tallies *ret)
{
	memset(ret->by_slot, 0, ret->n_slots * sizeof(struct tally));
	for (size_t i = 0; i < charge->n_samples; i++)
		ret->by_slot[charge->samples[i].slot] = charge->samples[i].tally;

	if (cpu_table_add(&a->own, batch->cpu, ret) < 0)
		return -ENOMEM;
	if (batch->booked)
		batch->booked(batch, a->id, charge);
	return 0;
}

int batch_add(struct batch *batch, struct account *a, struct charge *charge)
{
	struct sample *first = charge->samples, *end = first + charge->n_samples;
	struct tally by_slot[MAX_SLOTS];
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

	if (book(batch, a, charge, &(struct tallies){ n_slots, by_slot }) < 0)
		return -ENOMEM;
	gain(batch, a, &(struct tallies){ n_slots, by_slot });
	return 0;
}

/*
 * A short job misses its event's turn, or sees only its own start or end. Its own estimate is then
 * missing or biased, so the parent estimates all such children together, and books the difference.
 * That may be negative, but never takes the parent below the sum of its children.
 */
static void correct_estimates(struct batch *batch, struct account *a)
{
	struct sample samples[MAX_SLOTS];
	struct tally by_slot[MAX_SLOTS];
	struct charge charge = { .samples = samples };
	struct inflow *in = a->inflow;

	for (unsigned slot = 0; slot < in->n_slots; slot++) {
		const struct tally *young = &in->young[slot];
		struct joint_scaler *joint;
		uint64_t estimate;

		if (young->enabled_ns == 0 ||
		    GROW_ZEROED(a->joint_scalers, a->n_joint_scalers, in->n_slots) < 0)
			continue;

		joint = &a->joint_scalers[slot];
		estimate =
			scaler_add(&joint->scaler, young, &a->total.by_slot[slot], batch->time_ns);
		estimate = MAX(estimate, young->estimated - MIN(young->estimated, joint->surplus));
		if (estimate != young->estimated)
			samples[charge.n_samples++] =
				(struct sample){ slot,
						 .tally.estimated = estimate - young->estimated };
	}

	if (charge.n_samples == 0 ||
	    book(batch, a, &charge, &(struct tallies){ in->n_slots, by_slot }) < 0)
		return;
	ARRAY_FOREACH(s, samples, charge.n_samples) {
		a->joint_scalers[s->slot].surplus += s->tally.estimated;
		in->all[s->slot].estimated += s->tally.estimated;
	}
}

void batch_roll_up(struct batch *batch)
{
	while (batch->ancestors) {
		struct account *a = batch->ancestors;

		correct_estimates(batch, a);
		gain(batch, a, &(struct tallies){ a->inflow->n_slots, a->inflow->all });
		batch->ancestors = a->inflow->next;
		free(TAKE_PTR(a->inflow));
	}
}
