/* SPDX-License-Identifier: MIT */
#pragma once

/* The clients' connections. */

#include <systemd/sd-event.h>

#include "daemon/varlink/call.h"
#include "daemon/varlink/reservation.h"

struct connection;

/* How the transport reaches the methods. */
struct connection_handlers {
	/* Gives a new connection its userdata. */
	int (*connected)(struct connection *connection, const struct peer *peer,
			 void *server_userdata, void **ret);
	void (*disconnected)(void *userdata);

	/* Replies, or returns an errno to have that reported. */
	int (*called)(struct call *call, void *userdata);
};

/* All of a server's connections, and what they share. */
struct connections {
	sd_event *loop;
	const struct connection_handlers *handlers;
	void *userdata;

	struct connection *list;
	struct users users;
	struct reservations privileged, others;
	sd_event_source *next_turn, *crowd_check;
};

int connections_init(struct connections *all, sd_event *loop,
		     const struct connection_handlers *handlers, void *userdata);
void connections_clear(struct connections *all);

/* Takes *fd, unless it has refused the peer or failed. */
int connections_add(struct connections *all, int *fd, const struct peer *peer);

/* How many connections this one's user has; if that is privileged, how many there are. */
size_t connection_count_visible(const struct connection *c);

/*
 * During `called`, for a call with "more": has the handler called again with it at each interval,
 * until it replies with an error or the connection closes. It may fail the call instead.
 */
int connection_repeat_call(struct connection *c, uint64_t interval_usec);
