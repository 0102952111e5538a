/* SPDX-License-Identifier: MIT */
#pragma once

#include "cgperf.h"
#include "daemon/container/claims.h"
#include "daemon/container/form.h"
#include "daemon/container/identity.h"
#include "daemon/container/pool.h"

/* A cgroup whose path has the form of a container or a pod, and what has been learnt of it. */
struct workload;

/* What all workloads share. */
struct workload_context {
	sd_event *loop;
	struct pool *pool;
	struct claims claims;
	struct workload *unnamed; /* Those whose files are still looked for. */
	uint64_t newest_ns;       /* When root's files were last asked about something new. */

	/* Called when files show that a cgroup, whose path did not prove it, is a container. */
	void (*confirmed)(void *userdata);

	/* Called when files may have added to what is known of a container or a pod. */
	void (*learnt)(void *userdata);
};

/* The creator of a cgroup that more than one user could have made. */
#define CREATOR_ANYONE ((uid_t) - 2)

/* Where a cgroup is, which decides how far its name is believed. */
struct workload_place {
	uid_t creator; /* 0 if only root could have made it. */
	bool nested;   /* Inside a container. */
	struct workload *parent;
	const char *parent_name;
};

/* Takes the recognition's strings, even if it fails. The place's pointers outlive the workload. */
int workload_new(struct workload_context *context, struct recognition *recognition,
		 const struct workload_place *place, void *userdata, struct workload **ret);
void workload_free(struct workload *workload);

/* Appends what files have said of it; and takes that back. -EBADMSG: it is something else. */
void workload_save(const struct workload *workload, struct buffer *out);
int workload_recall(struct workload *workload, const char *saved, const char *end);

void workload_set_removed(struct workload *workload);

/* For when something above it turns out to be a container. */
void workload_set_nested(struct workload *workload);

/* Looks again, at once, for every name that is missing. */
void workload_retry_all(struct workload_context *context);

/* These take NULL. Even a container that may not show its id encloses what is below it. */
bool workload_is_container(const struct workload *workload);
bool workload_is_pod(const struct workload *workload);

/* Returns false, and sets nothing, if the cgroup has to go as an ordinary one. */
bool workload_describe(struct workload *workload, enum audience audience,
		       struct cgperf_cgroup *cgroup);
enum identity_match workload_match(const struct workload *workload, enum audience audience,
				   const char *target);
