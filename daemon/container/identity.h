/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "cgperf.h"
#include "common/util.h"
#include "daemon/container/roots.h"

/* Finds out what each cgroup is: a container, a pod, a systemd unit or none of them. */
struct namer;
struct identity;

/* cgroup_root_fd is borrowed; roots are copied. */
int namer_new(sd_event *loop, int cgroup_root_fd, const struct container_roots *roots,
	      struct namer **ret);
int namer_set_roots(struct namer *namer, const struct container_roots *roots);
void namer_free(struct namer *namer);

/*
 * Every cgroup has one, made after its parent's and freed before it. The root has no parent. path
 * is as name_escape() writes it, and outlives the identity. The cgroup may be gone already. Never
 * waits for a runtime's files.
 */
int identity_new(struct namer *namer, struct identity *parent, uint64_t cgroup_id, const char *path,
		 struct identity **ret);
void identity_free(struct identity *identity);

/* The cgroup has been removed. What is known of it stays. */
void identity_set_removed(struct identity *identity);

/* Sets kind, container, pod and unit. They are valid until the event loop runs again. */
void identity_describe(const struct identity *identity, struct cgperf_cgroup *cgroup);

/* How well a target that is no path names a cgroup. Only the best matches are candidates. */
enum identity_match {
	MATCH_NONE,
	MATCH_LOOSE, /* An id prefix, or a unit without its suffix. */
	MATCH_EXACT,
};

enum identity_match identity_match(const struct identity *identity, const char *target);
