/* SPDX-License-Identifier: MIT */
#pragma once

#include "lib/arena.h"
#include "lib/connection.h"

/*
 * Copies the members of a reply into an arena. A member that is missing or of the wrong type is
 * remembered and read as zero, so that a caller checks once, with decoder_finish(). Members that
 * nobody asks for are ignored, which lets the daemon add some.
 */
struct decoder {
	struct arena *arena;
	const char *bad_member;
};

enum presence {
	OPTIONAL,
	REQUIRED,
};

void decoder_clear(struct decoder *d);

/* Returns 0 or sets the connection's message. On success the arena belongs to its root. */
int decoder_finish(struct decoder *d, struct cgperf *c);

/* NULL if absent. */
json_object *decode_member(struct decoder *d, json_object *object, const char *key, json_type type,
			   enum presence presence);
const char *decode_string(struct decoder *d, json_object *object, const char *key,
			  enum presence presence);
uint64_t decode_u64(struct decoder *d, json_object *object, const char *key,
		    enum presence presence);
bool decode_bool(struct decoder *d, json_object *object, const char *key);

/* 1 if absent. */
double decode_scale(struct decoder *d, json_object *object);

/* The object as one line of JSON. */
const char *decode_text(struct decoder *d, json_object *object);

/*
 * Returns an array of pointers, one to each element as decode() made it, and then NULL. ret_n may
 * be NULL.
 */
typedef const void *decode_element_t(struct decoder *d, json_object *element);
const void *decode_array(struct decoder *d, json_object *object, const char *key,
			 enum presence presence, decode_element_t *decode, size_t *ret_n);
