/* SPDX-License-Identifier: MIT */
#pragma once

/* Waiting between the readings of stat and top. */

#include <signal.h>
#include <sys/signalfd.h>

#include "common/util.h"

#define NEVER UINT64_MAX

/* The first of start + n * period that is after now: late ticks are skipped, and none drifts. */
static inline uint64_t next_tick(uint64_t start, uint64_t period, uint64_t now)
{
	return start + ((now - start) / period + 1) * period;
}

/*
 * Blocks the signals that ask a program to end, and one more, and returns a descriptor that
 * delivers them. ret_old_mask may be NULL. Logs a failure.
 */
int catch_signals(int another, sigset_t *ret_old_mask);

/* Each descriptor but the first may be -1. */
struct wakers {
	int signals;
	int input, output; /* The terminal. */
	int daemon;
};

/*
 * Sleeps until a signal comes, the input is readable, the daemon hangs up or now_ns() reaches the
 * deadline. The result's ssi_signo is 0 unless it was a signal, and SIGHUP if the terminal is gone.
 */
struct signalfd_siginfo wait_until(const struct wakers *wakers, uint64_t deadline);
