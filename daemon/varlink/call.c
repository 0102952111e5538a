/* SPDX-License-Identifier: MIT */

#include "daemon/varlink/call.h"
#include "common/escape.h"
#include "common/log.h"

/*
 * No request needs more than three levels, or more than four objects and arrays. Without
 * limits, json-c would take 250 times the size of "{},{},...".
 */
#define MAX_JSON_DEPTH 8U
#define MAX_JSON_CONTAINERS 64U
#define MAX_JSON_VALUES 65536U

DEFINE_CLEANUP(struct json_tokener *, json_tokener_free)

struct shape {
	size_t depth, n_containers, n_values;
};

/* Returns false for what is no JSON and yet passes json-c, whose single quotes could hide values.
 */
static bool measure(const char *text, struct shape *shape)
{
	bool in_string = false;
	size_t depth = 0;

	for (const char *s = text; *s && *s != '\x1e'; s++) {
		if (in_string ? (unsigned char)*s < ' ' : *s == '\'')
			return false;

		if (*s == '"') {
			in_string = !in_string;
		} else if (in_string) {
			s += s[0] == '\\' && s[1];
		} else if (*s == '{' || *s == '[') {
			shape->n_containers++;
			depth++;
			shape->depth = MAX(shape->depth, depth);
		} else if (*s == '}' || *s == ']') {
			depth -= depth > 0;
		} else {
			shape->n_values += *s == ',';
		}
	}
	return utf8_is_valid(text);
}

static bool is_within(struct call *call, size_t n, unsigned limit, const char *what)
{
	if (n > limit)
		call_fail_limit(call, "MessageTooLarge", limit, "a request may have at most %u %s",
				limit, what);
	return n <= limit;
}

static struct json_object *parse_json(const char *text, size_t size)
{
	/* It counts a plain value as one more level. */
	_cleanup_(json_tokener_freep) struct json_tokener *tokener =
		json_tokener_new_ex(MAX_JSON_DEPTH + 1);

	if (!tokener)
		return NULL;
	json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
	return json_tokener_parse_ex(tokener, text, (int)size);
}

/* C code would see a string with \u0000 in it cut short. */
static bool is_text(struct json_object *value)
{
	return json_object_is_type(value, json_type_string) &&
	       strlen(json_object_get_string(value)) == (size_t)json_object_get_string_len(value);
}

static bool is_absent_or(struct json_object *value, enum json_type type)
{
	return !value || json_object_is_type(value, type);
}

/* Returns the name of what is wrong, or NULL. */
static const char *read_envelope(struct call *call)
{
	struct json_object *method, *more, *oneway;

	if (!json_object_is_type(call->request, json_type_object))
		return "method";

	method = json_object_object_get(call->request, "method");
	more = json_object_object_get(call->request, "more");
	oneway = json_object_object_get(call->request, "oneway");
	call->parameters = json_object_object_get(call->request, "parameters");

	if (!is_text(method))
		return "method";
	if (!is_absent_or(call->parameters, json_type_object))
		return "parameters";
	if (!is_absent_or(more, json_type_boolean))
		return "more";
	if (!is_absent_or(oneway, json_type_boolean))
		return "oneway";

	call->method = json_object_get_string(method);
	call->oneway = json_object_get_boolean(oneway);
	call->more = json_object_get_boolean(more) && !call->oneway;
	return NULL;
}

int call_parse(struct call *call, const char *text, size_t size, struct buffer *reply)
{
	struct shape shape = { .n_values = 1 };
	const char *fault;

	*call = (struct call){ .reply = reply, .attachment = memchr(text, '\x1e', size) };
	if (call->attachment)
		size = (size_t)(call->attachment - text);
	if (measure(text, &shape)) {
		if (!is_within(call, shape.depth, MAX_JSON_DEPTH, "levels of nesting") ||
		    !is_within(call, shape.n_containers, MAX_JSON_CONTAINERS,
			       "objects and arrays") ||
		    !is_within(call, shape.n_values, MAX_JSON_VALUES, "values"))
			return -EMSGSIZE;

		call->request = parse_json(text, size);
	}

	fault = read_envelope(call);
	if (!fault)
		return 0;

	call_fail_parameter(call, fault);
	call_clear(call);
	return -EBADMSG;
}

void call_clear(struct call *call)
{
	json_object_put(call->request);
	*call = (struct call){ 0 };
}

const char *strings_get(const struct strings *strings, size_t i)
{
	return json_object_get_string(json_object_array_get_idx(strings->array, i));
}

static bool get_strings(struct json_object *value, struct strings *ret)
{
	if (!json_object_is_type(value, json_type_array))
		return false;

	for (size_t i = 0; i < json_object_array_length(value); i++)
		if (!is_text(json_object_array_get_idx(value, i)))
			return false;

	*ret = (struct strings){ value, json_object_array_length(value) };
	return true;
}

static bool get_parameter(const struct parameter *parameter, struct json_object *value)
{
	if (!value)
		return !parameter->required;

	switch (parameter->type) {
	case PARAMETER_BOOL:
		*(bool *)parameter->value = json_object_get_boolean(value);
		return json_object_is_type(value, json_type_boolean);
	case PARAMETER_UNSIGNED:
		*(uint64_t *)parameter->value = json_object_get_uint64(value);
		return json_object_is_type(value, json_type_int) &&
		       json_object_get_int64(value) >= 0;
	case PARAMETER_STRING:
		*(const char **)parameter->value = json_object_get_string(value);
		return is_text(value);
	case PARAMETER_STRINGS:
		return get_strings(value, parameter->value);
	}
	return false;
}

static const char *find_unknown(struct json_object *parameters, const struct parameter *table)
{
	json_object_object_foreach(parameters, name, value) {
		const struct parameter *parameter = table;

		(void)value;
		while (parameter->name && !streq(parameter->name, name))
			parameter++;
		if (!parameter->name)
			return name;
	}
	return NULL;
}

bool call_get_parameters(struct call *call, const struct parameter *table)
{
	const char *fault = call->parameters ? find_unknown(call->parameters, table) : NULL;

	for (; !fault && table->name; table++)
		if (!get_parameter(table, json_object_object_get(call->parameters, table->name)))
			fault = table->name;

	if (fault)
		call_fail_parameter(call, fault);
	return !fault;
}

void call_begin_reply(struct call *call)
{
	json_begin_object(call->reply, NULL);
	if (call->continues)
		json_put_bool(call->reply, "continues", true);
	json_begin_object(call->reply, "parameters");
}

void call_end_reply(struct call *call)
{
	json_end_object(call->reply);
	json_end_object(call->reply);
	buffer_putc(call->reply, '\0');
}

static void begin_error(struct call *call, const char *interface, const char *error)
{
	char name[128];

	snprintf(name, sizeof(name), "%s.%s", interface, error);
	call->failed = true;
	json_begin_object(call->reply, NULL);
	json_put_string(call->reply, "error", name);
	json_begin_object(call->reply, "parameters");
}

void call_begin_error(struct call *call, const char *error)
{
	begin_error(call, INTERFACE, error);
}

_printf_(2, 0) static void end_error(struct call *call, const char *format, va_list ap)
{
	_cleanup_(buffer_clear) struct buffer text = { 0 }, message = { 0 };

	/* It quotes the client and names cgroups, and still has to be one line. */
	buffer_vprintf(&text, format, ap);
	terminal_escape(&message, text.failed ? "out of memory" : text.data);
	json_put_string(call->reply, "message", message.failed ? "out of memory" : message.data);
	call_end_reply(call);
}

void call_end_error(struct call *call, const char *format, ...)
{
	va_list ap;

	va_start(ap, format);
	end_error(call, format, ap);
	va_end(ap);
}

void call_fail_errno(struct call *call, int error)
{
	call_begin_error(call, "System");
	json_put_u64(call->reply, "errno", (uint64_t)abs(error));
	call_end_error(call, "cgperfd failed: %s", strerror(abs(error)));
}

void call_fail_limit(struct call *call, const char *error, uint64_t limit, const char *format, ...)
{
	va_list ap;

	call_begin_error(call, error);
	json_put_u64(call->reply, "limit", limit);
	va_start(ap, format);
	end_error(call, format, ap);
	va_end(ap);
}

void call_fail_varlink(struct call *call, const char *error, const char *key, const char *value)
{
	begin_error(call, VARLINK_INTERFACE, error);
	if (key)
		json_put_string(call->reply, key, value);
	call_end_reply(call);
}
