/* SPDX-License-Identifier: MIT */

/* Turns the names and regular expressions that a user gave into cgroup paths. */

#include <regex.h>
#include <search.h>

#include "cli/cli.h"
#include "cli/targets.h"

struct lookup {
	struct cgperf *connection;
	struct targets *targets;
	struct cgperf_reading *everything; /* Read when the first expression needs it. */
	void *seen;                        /* A tsearch() tree of the targets' paths. */
};

static int compare_paths(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* The paths belong to the targets. */
static void keep_path(void *path)
{
}

static void lookup_clear(struct lookup *l)
{
	tdestroy(l->seen, keep_path);
	cgperf_reading_free(l->everything);
}

void targets_clear(struct targets *t)
{
	for (size_t i = 0; i < t->n_paths; i++)
		free(t->paths[i]);
	free(t->paths);
	*t = (struct targets){ 0 };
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

static int add_path(struct lookup *l, const char *path)
{
	struct targets *t = l->targets;
	size_t n = t->n_paths;

	if (tfind(path, &l->seen, compare_paths))
		return 0;

	/* One more for the path, and one for the NULL after it. */
	if (GROW_ZEROED(t->paths, n, t->n_paths + 2) < 0)
		return log_oom();
	t->has_root |= streq(path, "/");
	t->paths[t->n_paths] = strdup(path);
	if (!t->paths[t->n_paths] || !tsearch(t->paths[t->n_paths++], &l->seen, compare_paths))
		return log_oom();
	return 0;
}

static int look_up(struct lookup *l, const char *const *names, struct cgperf_reading **ret)
{
	/* Only the paths matter here. */
	return cgperf_read(l->connection,
			   &CGPERF_READ_OPTIONS(.targets = names,
						.flags = CGPERF_READ_BY_PATH | CGPERF_READ_NO_IDLE),
			   ret);
}

/* Returns 1 if the daemon knows all the names. Otherwise it adds none, and returns 0. */
static int add_known(struct lookup *l, const char *const *names)
{
	_cleanup_(cgperf_reading_freep) struct cgperf_reading *reading = NULL;
	int r = look_up(l, names, &reading);

	if (r < 0)
		return r == -ENOENT ? 0 : check_call(l->connection, r);

	for (size_t i = 0; i < reading->n_cgroups && r == 0; i++)
		r = add_path(l, reading->cgroups[i]->path);
	return r < 0 ? r : 1;
}

static bool matches_whole(const regex_t *regex, const char *text)
{
	regmatch_t match;

	return regexec(regex, text, 1, &match, 0) == 0 && match.rm_so == 0 && !text[match.rm_eo];
}

/* Returns whether there was any match. */
static int add_matches(struct lookup *l, const regex_t *regex)
{
	int r = l->everything ? 0 : check_call(l->connection, look_up(l, NULL, &l->everything));
	bool any = false;

	for (size_t i = 0; r == 0 && i < l->everything->n_cgroups; i++) {
		const struct cgperf_cgroup *cgroup = l->everything->cgroups[i];

		if (!cgroup->removed && (matches_whole(regex, cgroup->path) ||
					 matches_whole(regex, cgroup->path + 1))) {
			r = add_path(l, cgroup->path);
			any = true;
		}
	}
	return r < 0 ? r : any;
}

/* For a name that the daemon has just refused, so the connection still has its message. */
static int add_expression(struct lookup *l, const char *name)
{
	_cleanup_free_ char *complaint = strdup(cgperf_error_message(l->connection));
	bool looks_like_one = strpbrk(name, "{}[]()|*+?^$");
	char problem[128] = "it matches no cgroup's whole path";
	regex_t regex;
	int r;

	if (!complaint)
		return log_oom();

	r = regcomp(&regex, name, REG_EXTENDED);
	if (r != 0) {
		regerror(r, &regex, problem, sizeof(problem));
	} else {
		r = add_matches(l, &regex);
		regfree(&regex);
		l->targets->matched = true;
		if (r != 0)
			return r;
	}

	if (!looks_like_one)
		return log_error_errno(ENOENT, "%s", complaint);
	return log_error_errno(ENOENT, "%s (as a regular expression: %s)", complaint, problem);
}

static bool has_ancestor(const struct lookup *l, const char *path)
{
	char *ancestor = strdupa(path);

	for (char *slash; ancestor[1] && (slash = strrchr(ancestor, '/'));) {
		slash[slash == ancestor] = '\0';
		if (tfind(ancestor, &l->seen, compare_paths))
			return true;
	}
	return false;
}

static void drop_descendants(struct lookup *l)
{
	struct targets *t = l->targets;
	size_t n = 0;

	for (size_t i = 0; i < t->n_paths; i++) {
		char *path = TAKE_PTR(t->paths[i]);

		if (has_ancestor(l, path)) {
			tdelete(path, &l->seen, compare_paths);
			free(path);
		} else {
			t->paths[n++] = path;
		}
	}
	t->n_paths = n;
}

int targets_try(struct targets *t, struct cgperf *c, const char *name)
{
	_cleanup_(lookup_clear) struct lookup lookup = { c, t };

	return add_known(&lookup, (const char *[]){ name, NULL });
}

int targets_resolve(struct targets *t, struct cgperf *c, const char *const *names, bool recursive)
{
	_cleanup_(lookup_clear) struct lookup lookup = { c, t };
	int all_known = add_known(&lookup, names);

	if (all_known < 0)
		return all_known;

	for (; !all_known && *names; names++) {
		int r = add_known(&lookup, (const char *[]){ *names, NULL });

		if (r == 0)
			r = add_expression(&lookup, *names);
		if (r < 0)
			return r;
	}

	if (recursive)
		drop_descendants(&lookup);
	return 0;
}
