/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/event/spec.h"

/* The longest text, and the longest single event within it, in bytes. */
#define MAX_EVENT_LIST_LENGTH 32768U
#define MAX_EVENT_LENGTH 512U

struct event_error {
	size_t offset;      /* The byte of the text where the fault begins. */
	char *message;      /* One line that stands alone. The caller frees it. */
	const char *reason; /* The end of message, without the column that it begins with. */
};

/*
 * Appends the events in `text`, which has perf's syntax. One name may not stand for two different
 * events in a list. An event that the list has already under the same name is appended again only
 * as a member of a group. On failure the list is as it was, and *ret_error is set unless memory ran
 * out: -EINVAL for bad text, -E2BIG past MAX_EVENTS.
 */
int event_list_parse(struct event_list *list, struct pmu_registry *pmus, const char *text,
		     struct event_error *ret_error);

/* Appends n bytes of text, with one space for each line break and the spaces around it. */
void event_text_join_lines(const char *text, size_t n, struct buffer *out);
