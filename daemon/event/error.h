/* SPDX-License-Identifier: MIT */
#pragma once

/* What is wrong with a list of events, and where. */

#include "common/log.h"

struct event_error {
	size_t offset;      /* The byte of the text where the fault begins. */
	char *message;      /* One line that stands alone. The caller frees it. */
	const char *reason; /* The end of message, without the column that it begins with. */
};

/* Records a fault and evaluates to -EINVAL. */
#define event_fail(error, where, ...) \
	((error)->offset = (where), fail_with(&(error)->message, EINVAL, __VA_ARGS__))
