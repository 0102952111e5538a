/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "cgperf.h"
#include "common/buffer.h"
#include "daemon/container/roots.h"

/* Finds out what each cgroup is: a container, a pod, a systemd unit or none of them. */
struct namer;
struct identity;

/* cgroup_root_fd is borrowed; roots are copied. */
int namer_new(sd_event *loop, int cgroup_root_fd, const struct container_roots *roots,
	      struct namer **ret);
int namer_set_roots(struct namer *namer, const struct container_roots *roots);

/* The handler hears of each cgroup for which identity_save() may have something new. */
void namer_watch(struct namer *namer, void (*handler)(uint64_t cgroup_id, void *userdata),
		 void *userdata);

/* Every identity must have been freed. */
void namer_free(struct namer *namer);

/*
 * Gives root's newest containers a moment to get their names: returns when their files have been
 * read, or when the newest is patience_ns old. Costs nothing when none is that young.
 */
void namer_settle(struct namer *namer, uint64_t patience_ns);

/*
 * Every cgroup has one, made after its parent's and freed before it. The root has no parent. path
 * is as name_escape() writes it, and outlives the identity. The cgroup may be gone already. Never
 * waits for a runtime's files.
 */
int identity_new(struct namer *namer, struct identity *parent, uint64_t cgroup_id, const char *path,
		 struct identity **ret);
void identity_free(struct identity *identity);

/*
 * What could not be found out again once the cgroup and its files have gone, for the next daemon.
 * It is recalled before the identity has children. -EBADMSG: that is not what was saved.
 */
void identity_save(const struct identity *identity, struct buffer *out);
int identity_recall(struct identity *identity, const char *saved, size_t size);

/* The cgroup has been removed. What is known of it stays. */
void identity_set_removed(struct identity *identity);

/*
 * Who is asking. A tenant's container that copies another's id or name is none to the host. To
 * tenants it is one all the same, or they could try names and see which are taken.
 */
enum audience {
	AUDIENCE_HOST,
	AUDIENCE_TENANT,
};

/* Sets kind, container, pod and unit. They last until the event loop or namer_settle() runs. */
void identity_describe(const struct identity *identity, enum audience audience,
		       struct cgperf_cgroup *cgroup);

/*
 * How well a target that is no path names a cgroup. Only the best matches are candidates. A tenant
 * is a user or a container with cgroups of its own to name.
 */
enum identity_match {
	MATCH_NONE,
	MATCH_TENANT_PREFIX,
	MATCH_TENANT_EXACT,
	MATCH_PREFIX, /* Of an id. */
	MATCH_LOOSE,  /* A service without its suffix. */
	MATCH_EXACT,
};

enum identity_match identity_match(const struct identity *identity, enum audience audience,
				   const char *target);
