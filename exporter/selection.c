/* SPDX-License-Identifier: MIT */

#include <regex.h>

#include "common/log.h"
#include "common/path.h"
#include "exporter/selection.h"

struct pattern {
	struct pattern *next;
	regex_t regex;
};

/* A cgroup, with what its descendants need to know of it and of its ancestors. */
struct node {
	const struct cgperf_cgroup *cgroup;
	const struct node *parent;   /* The nearest ancestor below the root that the reading has. */
	unsigned int selected_kinds; /* A bit for each. */
	bool enclosed;               /* By a service or a container. */
};

static const char *const kind_names[] = {
	[KIND_ROOT] = "root", [KIND_CONTAINER] = "container", [KIND_POD] = "pod",
	[KIND_UNIT] = "unit", [KIND_CGROUP] = "cgroup",
};

const char *kind_name(enum kind kind)
{
	return kind_names[kind];
}

enum kind kind_from_name(const char *name)
{
	enum kind kind = 0;

	while (kind < KIND_INVALID && !streq(name, kind_names[kind]))
		kind++;
	return kind;
}

int pattern_add(struct pattern **list, const char *regex, char **ret_message)
{
	_cleanup_free_ struct pattern *pattern = NULL;
	char reason[128];
	int r;

	if (!*regex)
		return fail_with(ret_message, EINVAL, "it is empty; '.' matches everything");

	/* Prometheus's users know \d from RE2, and regcomp() would take it for a plain d. */
	for (const char *p = regex; (p = strchr(p, '\\')) && p[1]; p += 2)
		if (p[1] == 'd')
			return fail_with(ret_message, EINVAL, "POSIX has no \\d; write [0-9]");

	pattern = malloc(sizeof(*pattern));
	if (!pattern)
		return fail_with(ret_message, ENOMEM, "%m");

	r = regcomp(&pattern->regex, regex, REG_EXTENDED | REG_NOSUB);
	if (r != 0) {
		regerror(r, &pattern->regex, reason, sizeof(reason));
		return fail_with(ret_message, EINVAL, "%s; use the syntax of grep -E", reason);
	}

	pattern->next = *list;
	*list = TAKE_PTR(pattern);
	return 0;
}

static void patterns_free(struct pattern *list)
{
	for (struct pattern *next; list; list = next) {
		next = list->next;
		regfree(&list->regex);
		free(list);
	}
}

static bool patterns_match(const struct pattern *list, const char *text)
{
	for (; list; list = list->next)
		if (regexec(&list->regex, text, 0, NULL, 0) == 0)
			return true;
	return false;
}

void selection_clear(struct selection *s)
{
	patterns_free(s->cgroup_include);
	patterns_free(s->cgroup_exclude);
	patterns_free(s->event_include);
	patterns_free(s->event_exclude);
	*s = (struct selection){ 0 };
}

bool select_event(const struct selection *s, const struct query *query, const char *name)
{
	return (!s->event_include || patterns_match(s->event_include, name)) &&
	       !patterns_match(s->event_exclude, name) && query_allows(query, QUERY_EVENT, name);
}

static enum kind kind_of(const struct cgperf_cgroup *cgroup)
{
	enum kind kind = kind_from_name(cgroup->kind);

	/* As a unit, system.slice would count each of its services a second time. */
	if (kind == KIND_INVALID || (kind == KIND_UNIT && endswith(cgroup->path, ".slice")))
		return KIND_CGROUP;
	return kind;
}

static const char *namespace_of(const struct cgperf_cgroup *cgroup)
{
	if (cgroup->container)
		return cgroup->container->pod_namespace;
	return cgroup->pod ? cgroup->pod->pod_namespace : NULL;
}

static bool is_service(const struct selected *s)
{
	return s->kind == KIND_UNIT && endswith(s->cgroup->path, ".service");
}

/* It holds a pod's namespaces and never runs, yet would add a third to a node's series. */
static bool is_pod_sandbox(const struct cgperf_container *container)
{
	return container && container->pod && container->name && streq(container->name, "POD");
}

static bool is_default(const struct selected *s, const struct node *parent)
{
	if (s->kind == KIND_CONTAINER || s->kind == KIND_POD)
		return !is_pod_sandbox(s->cgroup->container);
	if (strrchr(s->cgroup->path, '/') == s->cgroup->path)
		return true; /* The root and the top level */
	return is_service(s) && !parent->enclosed;
}

static bool is_selected(const struct selection *selection, const struct selected *s,
			const struct node *parent)
{
	return ((!selection->no_defaults && is_default(s, parent)) ||
		patterns_match(selection->cgroup_include, s->cgroup->path)) &&
	       !patterns_match(selection->cgroup_exclude, s->cgroup->path);
}

/* By path, which puts ancestors first, and then the newest first. */
static int compare_nodes(const void *left, const void *right)
{
	const struct cgperf_cgroup *a = ((const struct node *)left)->cgroup;
	const struct cgperf_cgroup *b = ((const struct node *)right)->cgroup;
	int order = path_compare(a->path, b->path);

	return order != 0 ? order : (a->id < b->id) - (a->id > b->id);
}

/* In sorted nodes it is the one before, or an ancestor of that. */
static const struct node *find_parent(const struct node *before, const char *path)
{
	for (; before; before = before->parent) {
		const char *rest = startswith(path, before->cgroup->path);

		if (rest && rest[0] == '/')
			break;
	}
	return before;
}

/*
 * The daemon gives one entry per path, in order. Prometheus would reject a series that came twice,
 * so do not stake a scrape on that.
 */
static size_t sort_unique(struct node *nodes, size_t n)
{
	size_t kept = 0, in_order = 1;

	while (in_order < n &&
	       path_compare(nodes[in_order - 1].cgroup->path, nodes[in_order].cgroup->path) < 0)
		in_order++;
	if (in_order >= n)
		return n;

	qsort(nodes, n, sizeof(*nodes), compare_nodes);
	for (size_t i = 0; i < n; i++)
		if (kept == 0 || !streq(nodes[i].cgroup->path, nodes[kept - 1].cgroup->path))
			nodes[kept++] = nodes[i];
	return kept;
}

int select_cgroups(const struct selection *selection, const struct query *query,
		   const struct cgperf_reading *reading, struct selected **ret, size_t *ret_n)
{
	_cleanup_free_ struct selected *result = calloc(reading->n_cgroups + 1, sizeof(*result));
	_cleanup_free_ struct node *nodes = calloc(reading->n_cgroups + 1, sizeof(*nodes));
	size_t n_nodes, n = 0;

	if (!result || !nodes)
		return -ENOMEM;

	for (size_t i = 0; i < reading->n_cgroups; i++)
		nodes[i].cgroup = reading->cgroups[i];
	n_nodes = sort_unique(nodes, reading->n_cgroups);

	for (size_t i = 0; i < n_nodes; i++) {
		const struct cgperf_cgroup *cgroup = nodes[i].cgroup;
		const struct node *above = find_parent(i > 0 ? &nodes[i - 1] : NULL, cgroup->path);
		struct node parent = above ? *above : (struct node){ 0 };
		struct selected s = { cgroup, kind_of(cgroup) };

		nodes[i].parent = above;
		nodes[i].enclosed = parent.enclosed || s.kind == KIND_CONTAINER || is_service(&s);
		nodes[i].selected_kinds = parent.selected_kinds;
		if (!is_selected(selection, &s, &parent))
			continue;

		/* Before the query is applied: a series has the same labels in every scrape. */
		nodes[i].selected_kinds |= 1U << s.kind;
		s.nested = parent.selected_kinds & 1U << s.kind;

		if (query_allows(query, QUERY_KIND, kind_name(s.kind)) &&
		    query_allows(query, QUERY_NAMESPACE, namespace_of(cgroup)) &&
		    query_allows(query, QUERY_CGROUP, cgroup->path))
			result[n++] = s;
	}

	*ret = TAKE_PTR(result);
	*ret_n = n;
	return 0;
}
