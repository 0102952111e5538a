/* SPDX-License-Identifier: MIT */

#include <json-c/json.h>

#include "common/escape.h"
#include "daemon/container/metadata.h"

/*
 * json-c spends up to 800 bytes on an object and 100 on another value, so the size of a file alone
 * would let "{},{},..." take 250 times as much memory. These keep one document under 8 MiB.
 */
#define JSON_DEPTH_MAX 32
#define JSON_BRACKETS_MAX 4096
#define JSON_COMMAS_MAX 32768
#define JSON_CHUNK 512

/* What Docker and CRI-O call the container that holds a pod's namespaces. */
#define PAUSE_CONTAINER_NAME "POD"

DEFINE_CLEANUP(struct json_object *, json_object_put)
DEFINE_CLEANUP(struct json_tokener *, json_tokener_free)

void metadata_clear(struct metadata *metadata)
{
	free(metadata->name);
	free(metadata->image);
	free(metadata->pod);
	free(metadata->pod_namespace);
	*metadata = (struct metadata){ 0 };
}

static bool copy_if_unset(char **to, const char *from)
{
	if (*to || !from)
		return true;
	*to = strdup(from);
	return *to;
}

int metadata_merge(struct metadata *to, const struct metadata *from)
{
	if (!copy_if_unset(&to->name, from->name) || !copy_if_unset(&to->image, from->image) ||
	    !copy_if_unset(&to->pod, from->pod) ||
	    !copy_if_unset(&to->pod_namespace, from->pod_namespace))
		return -ENOMEM;
	return 0;
}

static bool escape_if_unset(char **to, const char *raw)
{
	struct buffer escaped = { 0 };

	if (*to || !raw || raw[0] == '\0' || strlen(raw) > METADATA_STRING_MAX)
		return true;
	name_escape(&escaped, raw);
	*to = buffer_take(&escaped);
	return *to;
}

/* Fills the gaps in the metadata, so the first caller to know a value decides it. */
static int offer(struct metadata *metadata, const char *name, const char *image, const char *pod,
		 const char *pod_namespace)
{
	if (!escape_if_unset(&metadata->name, name) || !escape_if_unset(&metadata->image, image) ||
	    !escape_if_unset(&metadata->pod, pod) ||
	    !escape_if_unset(&metadata->pod_namespace, pod_namespace))
		return -ENOMEM;
	return 0;
}

/* Parses the object at *position and moves past it. */
static int parse_object(const char **position, const char *end, struct json_object **ret)
{
	_cleanup_(json_tokener_freep) struct json_tokener *tokener =
		json_tokener_new_ex(JSON_DEPTH_MAX);
	bool may_exceed = end - *position > JSON_BRACKETS_MAX;
	size_t n_brackets = 0, n_commas = 0;

	if (!tokener)
		return -ENOMEM;

	for (const char *chunk = *position; chunk < end;) {
		_cleanup_(json_object_putp) struct json_object *object = NULL;
		size_t size =
			MIN((size_t)(end - chunk), may_exceed ? JSON_CHUNK : JSON_BRACKETS_MAX);

		/* Those within strings count too: no quoting trick can then hide any. */
		for (size_t i = 0; may_exceed && i < size; i++) {
			n_brackets += chunk[i] == '{' || chunk[i] == '[';
			n_commas += chunk[i] == ',';
		}
		if (n_brackets > JSON_BRACKETS_MAX || n_commas > JSON_COMMAS_MAX)
			return -E2BIG;

		object = json_tokener_parse_ex(tokener, chunk, (int)size);
		if (json_tokener_get_error(tokener) == json_tokener_continue) {
			chunk += size;
			continue;
		}
		if (!json_object_is_type(object, json_type_object))
			return -EBADMSG;

		*position = chunk + json_tokener_get_parse_end(tokener);
		*ret = TAKE_PTR(object);
		return 0;
	}
	return -EBADMSG;
}

/* These take NULL and values of any type, and return NULL for all that is not as expected. */
static struct json_object *member(struct json_object *object, const char *key)
{
	struct json_object *value = NULL;

	json_object_object_get_ex(object, key, &value);
	return value;
}

static const char *as_string(struct json_object *value)
{
	const char *s;

	if (!json_object_is_type(value, json_type_string))
		return NULL;
	s = json_object_get_string(value);
	return strlen(s) == (size_t)json_object_get_string_len(value) ? s : NULL;
}

static const char *string(struct json_object *object, const char *key)
{
	return as_string(member(object, key));
}

/* The kubelet's labels, which Docker keeps as they are and CRI-O turns into annotations. */
static int offer_kubelet_labels(struct metadata *metadata, struct json_object *labels,
				const char *image)
{
	return offer(metadata, string(labels, "io.kubernetes.container.name"), image,
		     string(labels, "io.kubernetes.pod.name"),
		     string(labels, "io.kubernetes.pod.namespace"));
}

int metadata_parse_docker(const char *text, size_t size, struct metadata *metadata)
{
	_cleanup_(json_object_putp) struct json_object *file = NULL;
	struct json_object *config;
	const char *name;
	int r;

	r = parse_object(&text, text + size, &file);
	if (r < 0)
		return r;

	config = member(file, "Config");
	r = offer_kubelet_labels(metadata, member(config, "Labels"), string(config, "Image"));
	if (r < 0)
		return r;

	name = string(file, "Name");
	return offer(metadata, name && name[0] == '/' ? name + 1 : name, NULL, NULL, NULL);
}

int metadata_parse_containerd(const char *text, size_t size, struct metadata *metadata)
{
	_cleanup_(json_object_putp) struct json_object *file = NULL;
	struct json_object *notes;
	const char *type, *name;
	int r;

	r = parse_object(&text, text + size, &file);
	if (r < 0)
		return r;

	notes = member(file, "annotations");
	type = string(notes, "io.kubernetes.cri.container-type");
	if (!type)
		name = string(notes, "nerdctl/name");
	else if (streq(type, "sandbox"))
		name = PAUSE_CONTAINER_NAME;
	else
		name = string(notes, "io.kubernetes.cri.container-name");

	return offer(metadata, name, string(notes, "io.kubernetes.cri.image-name"),
		     string(notes, "io.kubernetes.cri.sandbox-name"),
		     string(notes, "io.kubernetes.cri.sandbox-namespace"));
}

int metadata_parse_crio(const char *text, size_t size, struct metadata *metadata)
{
	_cleanup_(json_object_putp) struct json_object *file = NULL;
	struct json_object *notes;
	int r;

	r = parse_object(&text, text + size, &file);
	if (r < 0)
		return r;

	notes = member(file, "annotations");
	return offer_kubelet_labels(metadata, notes,
				    string(notes, "io.kubernetes.cri-o.ImageName"));
}

static int handle_podman_entry(struct json_object *entry, metadata_handler handler, void *userdata)
{
	_cleanup_(json_object_putp) struct json_object *details = NULL;
	_cleanup_(metadata_clear) struct metadata metadata = { 0 };
	const char *id = string(entry, "id"), *text = string(entry, "metadata"), *name = NULL;
	struct json_object *names = member(entry, "names");
	int r;

	if (!id || strlen(id) != CONTAINER_ID_LENGTH)
		return 0;

	if (json_object_is_type(names, json_type_array))
		name = as_string(json_object_array_get_idx(names, 0));

	/* "image" is only an id. The name is in JSON within a string, and we can do without it. */
	if (text && parse_object(&text, text + strlen(text), &details) == -ENOMEM)
		return -ENOMEM;

	r = offer(&metadata, name, string(details, "image-name"), NULL, NULL);
	return r < 0 ? r : handler(id, &metadata, userdata);
}

/* Moves past white space, and past c if that comes next. */
static bool accept_token(const char **position, const char *end, char c)
{
	while (*position < end && **position != '\0' && strchr(" \t\r\n", **position))
		++*position;
	if (*position == end || **position != c)
		return false;
	++*position;
	return true;
}

/* One entry at a time, so that the limits apply to a container and not to their number. */
int metadata_parse_podman(const char *text, size_t size, metadata_handler handler, void *userdata)
{
	const char *end = text + size;

	if (size == 0)
		return 0;
	if (!accept_token(&text, end, '['))
		return accept_token(&text, end, 'n') ? 0 : -EBADMSG; /* Go's empty list is null. */
	if (accept_token(&text, end, ']'))
		return 0;

	do {
		_cleanup_(json_object_putp) struct json_object *entry = NULL;
		int r;

		r = parse_object(&text, end, &entry);
		if (r >= 0)
			r = handle_podman_entry(entry, handler, userdata);
		if (r < 0)
			return r;
	} while (accept_token(&text, end, ','));

	return accept_token(&text, end, ']') ? 0 : -EBADMSG;
}

int metadata_parse_log_name(const char *name, metadata_handler handler, void *userdata)
{
	_cleanup_(metadata_clear) struct metadata metadata = { 0 };
	_cleanup_free_ char *copy = NULL;
	char *rest, *id, *pod, *pod_namespace;
	const char *suffix = endswith(name, ".log");
	int r;

	if (!suffix)
		return 0;
	copy = strndup(name, (size_t)(suffix - name));
	if (!copy)
		return -ENOMEM;

	id = strrchr(copy, '-');
	if (!id || strlen(id + 1) != CONTAINER_ID_LENGTH)
		return 0;
	*id++ = '\0';

	/* Kubernetes allows no underscore in any of the three names. */
	rest = copy;
	pod = strsep(&rest, "_");
	pod_namespace = strsep(&rest, "_");
	if (!rest)
		return 0;

	r = offer(&metadata, rest, NULL, pod, pod_namespace);
	return r < 0 ? r : handler(id, &metadata, userdata);
}
