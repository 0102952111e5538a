/* SPDX-License-Identifier: MIT */
#pragma once

/* The letters after an event, which filter it or say how it is scheduled. */

#include "daemon/event/syntax.h"

/* One bit for each of MODIFIER_LETTERS, in order. The last four only matter when sampling. */
#define MODIFIER_LETTERS "ukhGHIDeWpPSb"

enum {
	MODIFIER_USER = 1 << 0,
	MODIFIER_KERNEL = 1 << 1,
	MODIFIER_HYPERVISOR = 1 << 2,
	MODIFIER_GUEST = 1 << 3,
	MODIFIER_HOST = 1 << 4,
	MODIFIER_NOT_IDLE = 1 << 5,
	MODIFIER_PINNED = 1 << 6,
	MODIFIER_EXCLUSIVE = 1 << 7,
	MODIFIER_WEAK = 1 << 8,

	MODIFIERS_LEVEL = MODIFIER_USER | MODIFIER_KERNEL | MODIFIER_HYPERVISOR,
	MODIFIERS_MACHINE = MODIFIER_GUEST | MODIFIER_HOST,
	MODIFIERS_FILTER = MODIFIERS_LEVEL | MODIFIERS_MACHINE | MODIFIER_NOT_IDLE,
	MODIFIERS_SCHEDULING = MODIFIER_PINNED | MODIFIER_EXCLUSIVE,
};

/* Adds the n letters at s to *modifiers. `offset` is where s lies in the text. */
int modifiers_parse(const char *s, size_t n, size_t offset, unsigned *modifiers,
		    struct event_error *error);
bool modifiers_valid(const char *s);

void modifiers_format(unsigned modifiers, struct buffer *out);
void modifiers_apply(unsigned modifiers, struct perf_event_attr *attr);

/* The fewest filters that modifiers_apply() turns into these attributes, :I apart. */
unsigned modifiers_filters_of(const struct perf_event_attr *attr);
