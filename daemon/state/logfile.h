/* SPDX-License-Identifier: MIT */
#pragma once

/* The file of the state log. */

#include "daemon/state/record.h"

/*
 * The file that holds the records, in frames that count whole or not at all, wherever the daemon
 * is killed. A snapshot frame makes all before it void, and their room is given back.
 */
struct logfile {
	int fd;
	uint64_t snapshot;      /* Where the last one begins. */
	uint64_t snapshot_size; /* With the shelves behind it. */
	uint64_t end;
};

/* Starts an empty file, which holds no state until it has a snapshot. */
int logfile_format(struct logfile *file);

/* Replays the file. -EPROTONOSUPPORT: it has version *ret_version. -EBADMSG: it is damaged. */
int logfile_load(struct logfile *file, const struct replay *replay, uint64_t *ret_version);

/* Keeps the next daemon from replaying it, until there is a new snapshot. The shelves stay. */
void logfile_invalidate(struct logfile *file);

int logfile_append(struct logfile *file, const struct buffer *records);

/* Writes a snapshot: these records, which it clears, and then the tree's. Shelves its large tables.
 */
int logfile_snapshot(struct logfile *file, struct buffer *records, struct tree *tree);

/* The records since the snapshot take enough room to be worth a new one. */
bool logfile_wants_snapshot(const struct logfile *file);
