/* SPDX-License-Identifier: MIT */
#pragma once

/*
 * Reads the notices that the BPF programs send. libbpf's reader gives each record's room back at
 * once. This one does so only when told, so a daemon that is killed leaves to the next daemon all
 * the notices that it had not yet put in the state log.
 */

#include "bpf/journal.h"
#include "common/util.h"

/* A zeroed struct is closed. */
struct notices {
	unsigned long *consumer; /* Positions only grow. These two are the kernel's. */
	const unsigned long *producer;
	const char *data;
	unsigned long next;
};

int notices_open(struct notices *n, int ring_buffer_fd);
void notices_close(struct notices *n);

/* Where the notices that have been sent so far end. */
unsigned long notices_end(const struct notices *n);

/* The next one before `end`, or NULL. *ret_name is NULL if the kernel could not give a name. */
const struct notice *notices_next(struct notices *n, unsigned long end, const char **ret_name);

/* Gives back the room of those that have been read. Until then the descriptor stays readable. */
void notices_release(struct notices *n);
