/* SPDX-License-Identifier: MIT */
#pragma once

/* Counts while a command runs, or until a time limit or a signal: for stat and for compare. */

#include "cli/meter.h"
#include "cli/stat/child.h"
#include "cli/stat/options.h"
#include "cli/stat/scope.h"
#include "cli/stat/times.h"

struct measurement {
	struct stat_options options;
	struct session session;
	struct meter meter;
	struct file_totals times;
	char *cgroup_root;
	int signal_fd;
	sigset_t mask; /* As it was at the start, for the command. */
	bool warned_of_limits;
	int (*on_start)(void *userdata); /* Or NULL. Called after the first reading of a run. */

	/* Of the latest run. */
	struct child child;
	struct scope scope;
	uint64_t start_ns; /* Of its first reading, by the daemon's clock. */
	bool interrupted;  /* A signal has asked this process to end. */
	int status;        /* The command's, or 0 if the time limit ended it. */
};

#define MEASUREMENT_INIT { .child.fd = -1, .signal_fd = -1 }

void measurement_clear(struct measurement *m);

/* All of these log a failure. */

/* Once the options are set: connects, adds the events and finds the targets. */
int measurement_open(struct measurement *m);

/* Whether the command is what is counted, and does not just bound the time. */
bool measurement_counts_command(const struct measurement *m);

/* Before each run: does all that can fail, short of running the command. That may be NULL. */
int measurement_prepare(struct measurement *m, char **command);

/* Gets the counts of each interval, or of the whole run. */
typedef int (*counts_handler)(const struct counts *counts, void *userdata);

/* Returns once the command has ended. -ENOEXEC: it could not be run. */
int measurement_run(struct measurement *m, counts_handler handler, void *userdata);

void put_command_line(struct buffer *out, char *const *command);
