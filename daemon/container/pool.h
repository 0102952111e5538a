/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/container/finder.h"

/*
 * Puts questions to finders on other threads, and brings the answers back to the event loop. Each
 * owner of files has a queue and threads of their own, so nobody waits for another's files.
 */
struct pool;
struct lookup;

/* The lookup is over when this is called. The handler may take the answer's strings. */
typedef void (*lookup_handler)(struct answer *answer, void *userdata);

int pool_new(sd_event *loop, const struct container_roots *roots, struct pool **ret);
int pool_set_roots(struct pool *pool, const struct container_roots *roots);

/* Every lookup must be over or cancelled. A thread that is stuck in a file is left behind. */
void pool_free(struct pool *pool);

/* Copies the question. */
int pool_ask(struct pool *pool, const struct question *question, lookup_handler handler,
	     void *userdata, struct lookup **ret);
void pool_cancel(struct pool *pool, struct lookup *lookup);

/* Handles answers until none is due from root's files, or CLOCK_MONOTONIC passes the deadline. */
void pool_wait(struct pool *pool, uint64_t deadline_ns);
