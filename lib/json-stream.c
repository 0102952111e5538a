/* SPDX-License-Identifier: MIT */

#include <limits.h>

#include "lib/json-stream.h"

DEFINE_CLEANUP(json_tokener *, json_tokener_free)

/* Only the punctuation around the streamed array is read here. Keys and values are json-c's job. */
struct scanner {
	const char *next, *end;
	json_tokener *tokener;
	const struct json_stream *stream;
};

static void skip_space(struct scanner *s)
{
	while (s->next < s->end && *s->next && strchr(" \t\r\n", *s->next))
		s->next++;
}

static bool take(struct scanner *s, char c)
{
	skip_space(s);
	if (s->next == s->end || *s->next != c)
		return false;
	s->next++;
	return true;
}

static int parse_value(struct scanner *s, json_object **ret)
{
	json_object *value;

	json_tokener_reset(s->tokener);
	value = json_tokener_parse_ex(s->tokener, s->next, (int)MIN(s->end - s->next, INT_MAX));
	if (json_tokener_get_error(s->tokener) != json_tokener_success)
		return -EBADMSG;

	s->next += json_tokener_get_parse_end(s->tokener);
	*ret = value;
	return 0;
}

/* The opening bracket has been taken. */
static int stream_array(struct scanner *s, json_object **ret)
{
	for (bool first = true; !take(s, ']'); first = false) {
		_cleanup_(json_object_putp) json_object *element = NULL;
		const char *end;

		if (!first && !take(s, ','))
			return -EBADMSG;

		end = s->stream->shortcut(s->next, s->end, s->stream->userdata);
		if (end)
			s->next = end;
		else if (parse_value(s, &element) < 0 ||
			 !json_object_is_type(element, json_type_object))
			return -EBADMSG;
		else
			s->stream->element(element, s->stream->userdata);
	}

	*ret = json_object_new_array();
	return *ret ? 0 : -ENOMEM;
}

/* The opening brace has been taken. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the path is long
static int parse_object(struct scanner *s, const char *const *path, json_object **ret)
{
	_cleanup_(json_object_putp) json_object *object = json_object_new_object();

	if (!object)
		return -ENOMEM;

	for (bool first = true; !take(s, '}'); first = false) {
		_cleanup_(json_object_putp) json_object *key = NULL, *value = NULL;
		bool on_path;
		int r;

		if ((!first && !take(s, ',')) || parse_value(s, &key) < 0 ||
		    !json_object_is_type(key, json_type_string) || !take(s, ':'))
			return -EBADMSG;

		on_path = path && streq(json_object_get_string(key), path[0]);
		if (on_path && path[1] && take(s, '{'))
			r = parse_object(s, path + 1, &value);
		else if (on_path && !path[1] && take(s, '['))
			r = stream_array(s, &value);
		else
			r = parse_value(s, &value);
		if (r < 0)
			return r;

		if (json_object_object_add(object, json_object_get_string(key), value) < 0)
			return -ENOMEM;
		value = NULL;
	}

	*ret = TAKE_PTR(object);
	return 0;
}

int json_stream_parse(const char *text, size_t size, const struct json_stream *stream,
		      json_object **ret)
{
	_cleanup_(json_tokener_freep) json_tokener *tokener = json_tokener_new();
	_cleanup_(json_object_putp) json_object *object = NULL;
	struct scanner s = { text, text + size, tokener, stream };
	int r;

	if (!tokener)
		return -ENOMEM;
	if (!take(&s, '{'))
		return -EBADMSG;

	r = parse_object(&s, stream ? stream->path : NULL, &object);
	if (r < 0)
		return r;

	skip_space(&s);
	if (s.next != s.end)
		return -EBADMSG;
	*ret = TAKE_PTR(object);
	return 0;
}
