/* SPDX-License-Identifier: MIT */

/* Finds the paths in a runtime's configuration file. Makes no system call. */

#include "daemon/naming/runtime-config.h"
#include "common/json.h"

#define JSON_CONTAINERS_MAX 1024
#define JSON_VALUES_MAX 8192
#define TOML_KEY "%63[A-Za-z0-9_.-]"

static int offer(const char *key, const char *value, metadata_handler handler, void *userdata)
{
	_cleanup_(metadata_clear) struct metadata metadata = { 0 };

	if (!value || (value[0] != '/' && !startswith(value, "$HOME/")))
		return 0;
	metadata.name = strdup(value);
	return metadata.name ? handler(key, &metadata, userdata) : -ENOMEM;
}

int runtime_config_parse_json(const char *text, size_t size, metadata_handler handler,
			      void *userdata)
{
	struct json_parser parser = {
		.any_bytes = true,
		.max_containers = JSON_CONTAINERS_MAX,
		.max_values = JSON_VALUES_MAX,
	};
	_cleanup_json_ json_object *file = NULL;
	int r = json_parse(&parser, text, size, &file);

	if (r < 0)
		return r;
	json_object_object_foreach(file, key, value) {
		r = offer(key, json_as_string(value), handler, userdata);
		if (r < 0)
			return r;
	}
	return 0;
}

int runtime_config_parse_toml(const char *text, size_t size, metadata_handler handler,
			      void *userdata)
{
	_cleanup_free_ char *copy = strndup(text, size);
	char table[64] = "";

	if (!copy)
		return -ENOMEM;

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		char key[64], full_key[sizeof(table) + sizeof(key)], *value, *end;
		int r, n = 0;

		line += strspn(line, " \t");
		if (line[0] == '[' && sscanf(line, "[ " TOML_KEY, table) != 1)
			strcpy(table, "?");
		if (sscanf(line, TOML_KEY " = %n", key, &n) != 1 || n == 0)
			continue;

		value = line + n;
		end = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
		if (!end)
			continue;
		*end = '\0';
		snprintf(full_key, sizeof(full_key), "%s%s%s", table, table[0] ? "." : "", key);
		r = offer(full_key, value + 1, handler, userdata);
		if (r < 0)
			return r;
	}
	return 0;
}
