/* SPDX-License-Identifier: MIT */

#include "lib/decode.h"

void decoder_clear(struct decoder *d)
{
	arena_freep(&d->arena);
}

int decoder_finish(struct decoder *d, struct cgperf *c)
{
	if (arena_failed(d->arena))
		return connection_fail_oom(c);
	if (d->bad_member)
		return connection_fail(c, EBADMSG,
				       "cgperfd's answer has no valid \"%s\"; check that cgperfd "
				       "is no older than libcgperf %s",
				       d->bad_member, CGPERF_VERSION);

	d->arena = NULL;
	return 0;
}

static void reject(struct decoder *d, const char *key)
{
	if (!d->bad_member)
		d->bad_member = arena_strdup(d->arena, key);
}

json_object *decode_member(struct decoder *d, json_object *object, const char *key, json_type type,
			   enum presence presence)
{
	json_object *member = json_object_object_get(object, key);

	if (json_object_is_type(member, type) ||
	    (type == json_type_double && json_object_is_type(member, json_type_int)))
		return member;

	if (member || presence == REQUIRED)
		reject(d, key);
	return NULL;
}

const char *decode_string(struct decoder *d, json_object *object, const char *key,
			  enum presence presence)
{
	json_object *member = decode_member(d, object, key, json_type_string, presence);

	return arena_strdup(d->arena, json_object_get_string(member));
}

uint64_t decode_u64(struct decoder *d, json_object *object, const char *key, enum presence presence)
{
	json_object *member = decode_member(d, object, key, json_type_int, presence);

	if (json_object_get_int64(member) < 0)
		reject(d, key);
	return json_object_get_uint64(member);
}

bool decode_bool(struct decoder *d, json_object *object, const char *key)
{
	return json_object_get_boolean(decode_member(d, object, key, json_type_boolean, REQUIRED));
}

double decode_scale(struct decoder *d, json_object *object)
{
	json_object *member = decode_member(d, object, "scale", json_type_double, OPTIONAL);

	return member ? json_object_get_double(member) : 1;
}

const char *decode_text(struct decoder *d, json_object *object)
{
	const char *text = json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE);

	if (!text)
		reject(d, "parameters");
	return arena_strdup(d->arena, text);
}

const void *decode_array(struct decoder *d, json_object *object, const char *key,
			 enum presence presence, decode_element_t *decode, size_t *ret_n)
{
	json_object *array = decode_member(d, object, key, json_type_array, presence);
	size_t n = array ? json_object_array_length(array) : 0;
	const void **elements = arena_array(d->arena, const void *, n + 1);

	if (!elements)
		return NULL;

	for (size_t i = 0; i < n; i++) {
		elements[i] = decode(d, json_object_array_get_idx(array, i));
		if (!elements[i])
			reject(d, key);
	}
	if (ret_n)
		*ret_n = n;
	return elements;
}
