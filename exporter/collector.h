/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "cgperf.h"
#include "common/util.h"

/* Asks the daemon for a reading in a thread, so that a daemon that hangs stops nothing else. */
struct collector;

/* Called from the event loop. Both are NULL if the daemon failed, and are freed afterwards. */
typedef void collector_done_fn(const struct cgperf_reading *reading,
			       const struct cgperf_status *status, void *userdata);

/* socket_path is borrowed, and may be NULL as for cgperf_new(). */
int collector_new(sd_event *loop, const char *socket_path, uint64_t timeout_ns,
		  collector_done_fn *done, void *userdata, struct collector **ret);
void collector_free(struct collector *collector);

/* -EBUSY until the done function of the last start has returned. */
int collector_start(struct collector *collector);
