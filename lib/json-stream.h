/* SPDX-License-Identifier: MIT */
#pragma once

#include <json.h>

#include "common/util.h"

DEFINE_CLEANUP(json_object *, json_object_put)

/*
 * json-c's tree is many times the size of its text, which is too much for a reading of a big
 * machine. A stream names one array whose elements are handed over and freed one at a time.
 */
struct json_stream {
	const char *const *path; /* The keys that lead to the array. Ends in NULL. */
	void (*element)(json_object *element, void *userdata);

	/*
	 * Gets the first look at each element. It returns where the element ends if it has dealt
	 * with it, and otherwise NULL.
	 */
	const char *(*shortcut)(const char *text, const char *end, void *userdata);
	void *userdata;
};

/*
 * Parses one JSON object, which has a NUL after it. The array that stream names, if stream is not
 * NULL, is empty in the result. -EBADMSG: the text is anything else.
 */
int json_stream_parse(const char *text, size_t size, const struct json_stream *stream,
		      json_object **ret);
