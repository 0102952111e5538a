/* SPDX-License-Identifier: MIT */

#include <regex.h>
#include <search.h>

#include "cli/cli.h"
#include "cli/targets.h"

struct resolver {
	struct cgperf *connection;
	struct targets *targets;
	struct cgperf_reading *everything; /* Read when the first expression needs it. */
	void *seen;                        /* A tsearch() tree of the targets' paths. */
};

static int compare_paths(const void *a, const void *b)
{
	return strcmp(a, b);
}

static void resolver_clear(struct resolver *r)
{
	tdestroy(r->seen, free);
	cgperf_reading_free(r->everything);
}

void targets_clear(struct targets *t)
{
	for (size_t i = 0; i < t->n_paths; i++)
		free(t->paths[i]);
	free(t->paths);
	*t = (struct targets){ 0 };
}

bool targets_contain(const struct targets *t, const char *path)
{
	for (size_t i = 0; i < t->n_paths; i++)
		if (streq(t->paths[i], path))
			return true;
	return false;
}

const char **targets_split(char *list)
{
	const char **names = calloc(strlen(list) / 2 + 2, sizeof(*names));
	char *name = list, *to = list;
	size_t n = 0;

	for (bool more = names; more; list++) {
		more = *list;
		if (more && *list != ',') {
			list += list[0] == '\\' && list[1] == ',';
			*to++ = *list;
		} else if (to > name) {
			*to++ = '\0';
			names[n++] = name;
			name = to;
		}
	}
	return names;
}

static int add_path(struct resolver *r, const char *path)
{
	_cleanup_free_ char *key = NULL, *copy = NULL;
	struct targets *t = r->targets;
	char **paths;

	if (tfind(path, &r->seen, compare_paths))
		return 0;

	paths = reallocarray(t->paths, t->n_paths + 2, sizeof(*paths));
	if (!paths)
		return log_oom();
	t->paths = paths;

	key = strdup(path);
	copy = strdup(path);
	if (!key || !copy || !tsearch(key, &r->seen, compare_paths))
		return log_oom();
	key = NULL;
	paths[t->n_paths++] = TAKE_PTR(copy);
	paths[t->n_paths] = NULL;
	return 0;
}

static int look_up(struct resolver *r, const char *const *names, struct cgperf_reading **ret)
{
	/* Only the paths matter here. */
	return cgperf_read(r->connection,
			   &CGPERF_READ_OPTIONS(.targets = names,
						.flags = CGPERF_READ_BY_PATH | CGPERF_READ_NO_IDLE),
			   ret);
}

/* Returns 0 without a word if the daemon does not know them all, and 1 if it does. */
static int add_known(struct resolver *r, const char *const *names)
{
	_cleanup_(cgperf_reading_freep) struct cgperf_reading *reading = NULL;
	int error = look_up(r, names, &reading);

	if (error < 0)
		return error == -ENOENT ? 0 : check_call(r->connection, error);

	for (size_t i = 0; i < reading->n_cgroups && error == 0; i++)
		error = add_path(r, reading->cgroups[i]->path);
	return error < 0 ? error : 1;
}

static bool matches_whole(const regex_t *regex, const char *text)
{
	regmatch_t match;

	return regexec(regex, text, 1, &match, 0) == 0 && match.rm_so == 0 && !text[match.rm_eo];
}

/* Returns whether there was any match. */
static int add_matches(struct resolver *r, const regex_t *regex)
{
	int error = r->everything ? 0 : check_call(r->connection, look_up(r, NULL, &r->everything));
	bool any = false;

	for (size_t i = 0; error == 0 && i < r->everything->n_cgroups; i++) {
		const struct cgperf_cgroup *cgroup = r->everything->cgroups[i];

		if (!cgroup->removed && (matches_whole(regex, cgroup->path) ||
					 matches_whole(regex, cgroup->path + 1))) {
			error = add_path(r, cgroup->path);
			any = true;
		}
	}
	return error < 0 ? error : any;
}

/* The connection's message says why the daemon does not know the name. */
static int add_expression(struct resolver *r, const char *name)
{
	_cleanup_free_ char *complaint = strdup(cgperf_error_message(r->connection));
	bool looks_like_one = strpbrk(name, "{}[]()|*+?^$");
	char problem[128] = "it matches no cgroup's whole path";
	regex_t regex;
	int error;

	if (!complaint)
		return log_oom();

	error = regcomp(&regex, name, REG_EXTENDED);
	if (error != 0) {
		regerror(error, &regex, problem, sizeof(problem));
	} else {
		error = add_matches(r, &regex);
		regfree(&regex);
		r->targets->matched = true;
		if (error != 0)
			return error;
	}

	if (!looks_like_one)
		return log_error_errno(ENOENT, "%s", complaint);
	return log_error_errno(ENOENT, "%s (as a regular expression: %s)", complaint, problem);
}

static bool has_ancestor(const struct resolver *r, char *path)
{
	bool found = path[1] && tfind("/", &r->seen, compare_paths);

	for (char *slash = path; !found && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		found = tfind(path, &r->seen, compare_paths);
		*slash = '/';
	}
	return found;
}

static void drop_descendants(const struct resolver *r)
{
	struct targets *t = r->targets;
	size_t n = 0;

	for (size_t i = 0; i < t->n_paths; i++) {
		char *path = TAKE_PTR(t->paths[i]);

		if (has_ancestor(r, path))
			free(path);
		else
			t->paths[n++] = path;
	}
	t->n_paths = n;
}

int targets_try(struct targets *t, struct cgperf *c, const char *name)
{
	_cleanup_(resolver_clear) struct resolver resolver = { c, t };

	return add_known(&resolver, (const char *[]){ name, NULL });
}

int targets_resolve(struct targets *t, struct cgperf *c, const char *const *names, bool recursive)
{
	_cleanup_(resolver_clear) struct resolver resolver = { c, t };
	int all_known = add_known(&resolver, names);

	if (all_known < 0)
		return all_known;

	for (; !all_known && *names; names++) {
		int r = add_known(&resolver, (const char *[]){ *names, NULL });

		if (r == 0)
			r = add_expression(&resolver, *names);
		if (r < 0)
			return r;
	}

	if (recursive)
		drop_descendants(&resolver);
	return 0;
}
