/* SPDX-License-Identifier: MIT */

#include <fcntl.h>
#include <limits.h>
#include <utlist.h>

#include "common/escape.h"
#include "common/log.h"
#include "daemon/container/file.h"
#include "daemon/container/identity.h"
#include "daemon/container/workload.h"

#define CREATOR_UNSET ((uid_t) - 1)

#define PROBE_INTERVAL_NS NSEC_PER_SEC

struct namer {
	int cgroup_root_fd;
	struct workload_context context;
	struct identity *root;
	uint64_t highest_id;
	void (*handler)(uint64_t cgroup_id, void *userdata);
	void *userdata;
};

/* ctr puts a container in /NAMESPACE/NAME, so any top-level cgroup may be a namespace. */
struct probe {
	struct lookup *lookup;
	uint64_t next_ns;
	bool is_namespace;
};

struct identity {
	struct namer *namer;
	struct identity *parent, *children, *prev, *next;
	const char *path;
	struct workload *workload;
	struct probe *probe;

	uint64_t id; /* Its low half is the inode. */
	uid_t creator;
	uid_t owner; /* Of its directory, at a time when the cgroups up to owner_id had been made.
		      */
	uint64_t owner_id;
	bool is_unit, is_slice; /* Of the host's systemd, which has only slices above its units. */
	bool nested;            /* Inside a container. */
	bool removed;
};

static const char *name_of(const struct identity *identity)
{
	return strrchr(identity->path, '/') + 1;
}

/* Who may make cgroups in this one, given that root made it. */
static uid_t directory_owner(const struct identity *identity)
{
	_cleanup_(buffer_clear) struct buffer raw = { 0 };
	const char *path = identity->path + 1;
	struct stat st;

	if (strchr(path, '%')) {
		name_unescape(&raw, path);
		if (raw.failed)
			return CREATOR_ANYONE;
		path = raw.data;
	}

	/* If it has gone there is no telling, except that nobody delegates a slice or a pod. */
	if (fstatat(identity->namer->cgroup_root_fd, path, &st, AT_EMPTY_PATH) < 0 ||
	    (identity->parent && (uint32_t)st.st_ino != (uint32_t)identity->id))
		return identity->is_slice || workload_is_pod(identity->workload) ? 0
										 : CREATOR_ANYONE;

	if (!uid_is_trusted(st.st_uid))
		return st.st_uid;
	if ((st.st_mode & S_IWOTH) || ((st.st_mode & S_IWGRP) && st.st_gid != st.st_uid))
		return CREATOR_ANYONE;
	return 0;
}

/*
 * Who could have made the cgroup: the owner of the highest directory above it that is not root's.
 * Delegation comes after mkdir, so the parent is looked at anew for a child that may be younger
 * than the last look. Ids grow with time.
 */
// NOLINTNEXTLINE(misc-no-recursion): only paths shorter than PATH_MAX get here
static uid_t creator_of(struct identity *identity)
{
	struct identity *parent = identity->parent;

	if (!parent || identity->creator != CREATOR_UNSET)
		return identity->creator;

	identity->creator = creator_of(parent);
	if (identity->creator != 0)
		return identity->creator;

	if (identity->id > parent->owner_id) {
		parent->owner = directory_owner(parent);
		parent->owner_id = identity->namer->highest_id;
	}
	identity->creator = parent->owner;
	return identity->creator;
}

static int recognize_workload(struct identity *identity, bool in_namespace)
{
	const struct identity *parent = identity->parent;
	struct recognition recognition;
	struct workload_place place;
	int r;

	r = form_recognize(identity->path, in_namespace, &recognition);
	if (r <= 0)
		return r;

	place = (struct workload_place){
		.creator = creator_of(identity),
		.nested = identity->nested,
		.parent = parent->workload,
		.parent_name = name_of(parent),
	};
	r = workload_new(&identity->namer->context, &recognition, &place, identity,
			 &identity->workload);
	if (r >= 0 && identity->removed)
		workload_set_removed(identity->workload);
	return r;
}

static void recognize_unit(struct identity *identity)
{
	static const char *const suffixes[] = { ".service", ".scope", ".slice",
						".socket",  ".mount", ".swap" };
	const char *name = name_of(identity), *suffix = strrchr(name, '.');

	if (!suffix || suffix == name)
		return;

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
		if (streq(suffix, suffixes[i])) {
			identity->is_unit = creator_of(identity) == 0;
			identity->is_slice = identity->is_unit && streq(suffix, ".slice");
			return;
		}
}

static void on_probe_answer(struct answer *answer, void *userdata)
{
	struct identity *identity = userdata, *child;

	identity->probe->lookup = NULL;
	identity->probe->is_namespace = answer->outcome == FOUND_ALL;
	if (!identity->probe->is_namespace)
		return;

	DL_FOREACH(identity->children, child)
		if (!child->workload && recognize_workload(child, true) < 0)
			log_oom();
}

/* containerd makes a namespace's directory before its cgroup, so asking once would nearly do. */
static int probe_namespace(struct identity *identity)
{
	struct workload_context *context = &identity->namer->context;
	struct question question = { .sources = SOURCE_CONTAINERD };
	struct probe *probe;

	if (!identity->probe)
		identity->probe = calloc(1, sizeof(*identity->probe));
	probe = identity->probe;
	if (!probe)
		return -ENOMEM;
	if (probe->is_namespace || probe->lookup || now_ns() < probe->next_ns)
		return 0;

	question.containerd_namespace = name_of(identity);
	question.not_before_ns = context->newest_ns = now_ns();
	probe->next_ns = question.not_before_ns + PROBE_INTERVAL_NS;
	return pool_ask(context->pool, &question, on_probe_answer, identity, &probe->lookup);
}

/* The next in a walk of everything below top, or NULL. */
static struct identity *walk(const struct identity *top, struct identity *at, bool descend)
{
	if (descend && at->children)
		return at->children;
	while (at != top && !at->next)
		at = at->parent;
	return at == top ? NULL : at->next;
}

static void on_confirmed(void *userdata)
{
	struct identity *top = userdata;

	for (struct identity *at = top->children; at;) {
		bool was_nested = at->nested;

		at->nested = true;
		if (at->workload && !was_nested)
			workload_set_nested(at->workload);
		at = walk(top, at, !was_nested);
	}
}

static void on_learnt(void *userdata)
{
	const struct identity *identity = userdata;

	if (identity->namer->handler)
		identity->namer->handler(identity->id, identity->namer->userdata);
}

static int recognize(struct identity *identity)
{
	struct identity *parent = identity->parent;
	int r;

	identity->nested = parent->nested || workload_is_container(parent->workload);
	if (strnlen(identity->path, PATH_MAX) == PATH_MAX)
		return 0;

	if (!parent->parent || parent->is_slice)
		recognize_unit(identity);

	r = recognize_workload(identity, parent->probe && parent->probe->is_namespace);
	if (r < 0 || identity->workload)
		return r;

	if (parent->parent && !parent->parent->parent && !parent->is_unit && !identity->nested)
		return probe_namespace(parent);
	return 0;
}

DEFINE_CLEANUP(struct identity *, identity_free)

int identity_new(struct namer *namer, struct identity *parent, uint64_t cgroup_id, const char *path,
		 struct identity **ret)
{
	_cleanup_(identity_freep) struct identity *identity = malloc(sizeof(*identity));

	if (!identity)
		return -ENOMEM;
	*identity = (struct identity){
		.namer = namer,
		.parent = parent,
		.path = path,
		.id = cgroup_id,
		.creator = parent ? CREATOR_UNSET : 0,
	};

	namer->highest_id = MAX(namer->highest_id, cgroup_id);
	if (parent) {
		int r;

		DL_APPEND(parent->children, identity);
		r = recognize(identity);
		if (r < 0)
			return r;
	} else {
		namer->root = identity;
	}

	*ret = TAKE_PTR(identity);
	return 0;
}

void identity_free(struct identity *identity)
{
	if (!identity)
		return;

	if (identity->parent)
		DL_DELETE(identity->parent->children, identity);
	else
		identity->namer->root = NULL;
	if (identity->probe)
		pool_cancel(identity->namer->context.pool, identity->probe->lookup);
	free(identity->probe);
	workload_free(identity->workload);
	free(identity);
}

void identity_save(const struct identity *identity, struct buffer *out)
{
	buffer_append(out, &identity->creator, sizeof(identity->creator));
	workload_save(identity->workload, out);
}

int identity_recall(struct identity *identity, const char *saved, size_t size)
{
	uid_t creator;
	int r = 0;

	if (size < sizeof(creator) || !identity->parent)
		return -EBADMSG;
	if (identity->nested)
		return 0;

	/* The directories that told of its creator, or of containerd's namespace, may have gone. */
	memcpy(&creator, saved, sizeof(creator));
	if (!identity->workload || creator != identity->creator) {
		workload_free(TAKE_PTR(identity->workload));
		identity->creator = creator;
		r = recognize_workload(identity, true);
	}
	if (r < 0 || !identity->workload)
		return r;
	return workload_recall(identity->workload, saved + sizeof(creator), saved + size);
}

void identity_set_removed(struct identity *identity)
{
	identity->removed = true;
	if (identity->workload)
		workload_set_removed(identity->workload);
}

void identity_describe(const struct identity *identity, enum audience audience,
		       struct cgperf_cgroup *cgroup)
{
	cgroup->kind = identity->parent ? "cgroup" : "root";
	cgroup->container = NULL;
	cgroup->pod = NULL;
	cgroup->unit = NULL;

	if (identity->workload && workload_describe(identity->workload, audience, cgroup))
		return;

	/* Slices hold the other units. As one of them they would spoil every sum over units. */
	if (identity->is_unit && !identity->is_slice) {
		cgroup->kind = "unit";
		cgroup->unit = name_of(identity);
	}
}

enum identity_match identity_match(const struct identity *identity, enum audience audience,
				   const char *target)
{
	enum identity_match match = MATCH_NONE;
	const char *rest;

	if (target[0] == '\0')
		return MATCH_NONE;
	if (identity->workload)
		match = workload_match(identity->workload, audience, target);

	rest = identity->is_unit ? startswith(name_of(identity), target) : NULL;
	if (rest && rest[0] == '\0')
		return MATCH_EXACT;
	return rest && streq(rest, ".service") ? MAX(match, MATCH_LOOSE) : match;
}

int namer_new(sd_event *loop, int cgroup_root_fd, const struct container_roots *roots,
	      struct namer **ret)
{
	_cleanup_free_ struct namer *namer = malloc(sizeof(*namer));
	int r;

	if (!namer)
		return -ENOMEM;
	*namer = (struct namer){
		.cgroup_root_fd = cgroup_root_fd,
		.context = { .loop = loop, .confirmed = on_confirmed, .learnt = on_learnt },
	};

	r = pool_new(loop, roots, &namer->context.pool);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(namer);
	return 0;
}

void namer_watch(struct namer *namer, void (*handler)(uint64_t cgroup_id, void *userdata),
		 void *userdata)
{
	namer->handler = handler;
	namer->userdata = userdata;
}

int namer_set_roots(struct namer *namer, const struct container_roots *roots)
{
	int r = pool_set_roots(namer->context.pool, roots);
	struct identity *top;

	if (r < 0)
		return r;

	workload_retry_all(&namer->context);
	for (top = namer->root ? namer->root->children : NULL; top && r >= 0; top = top->next)
		if (top->probe) {
			top->probe->next_ns = 0;
			r = probe_namespace(top);
		}
	return r;
}

void namer_settle(struct namer *namer, uint64_t patience_ns)
{
	pool_wait(namer->context.pool, namer->context.newest_ns + patience_ns);
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	pool_free(namer->context.pool);
	free(namer);
}
