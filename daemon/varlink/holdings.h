/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/quota.h"

/* The memory that one connection holds: a long request, or an unsent reply. */
struct holding {
	uid_t uid;
	size_t size;
	uint64_t progress_ns; /* When its client last sent or took something. */
	bool waiting;         /* For memory, so it is not its client who holds things up. */
	struct holding *prev, *next;
	void *userdata;
};

/* Set bytes.limit and zero the rest. */
struct holdings {
	struct quota bytes;
	struct holding *active;  /* The longest without progress first. */
	struct holding *waiting; /* In the order of arrival. */
	struct holding *overdrawn;
	size_t unaffordable; /* If not 0, so much has to wait until some memory is freed. */
};

/* Notes that the connection is not waiting, and holds so much now. Size 0 never fails. */
int holdings_update(struct holdings *all, struct holding *holding, size_t size,
		    uint64_t progress_ns);

/* Puts the connection at the end of the queue for memory, unless it is in it. */
void holdings_wait(struct holdings *all, struct holding *holding);

/* Whether the connection may grow to `size` now. After a yes it is expected to. */
bool holdings_admit(struct holdings *all, struct holding *holding, size_t size);

/* Notes that the daemon lacks the memory for `size`. Returns whether waiting could help. */
bool holdings_run_short(struct holdings *all, const struct holding *holding, size_t size);

/* A connection that has stalled while its memory is needed, or NULL. */
struct holding *holdings_choose_victim(const struct holdings *all, uint64_t now);
