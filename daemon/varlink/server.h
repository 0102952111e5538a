/* SPDX-License-Identifier: MIT */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/varlink/call.h"

/* A Varlink server: connections, framing and flow control. */
struct varlink_server;
struct varlink_connection;

struct varlink_handlers {
	/* Says whose limits a new connection falls under. User 0 has the widest. */
	int (*identify)(int fd, void *server_userdata, uid_t *ret);

	/* Gives the connection its userdata. */
	int (*connected)(struct varlink_connection *connection, uid_t uid, void *server_userdata,
			 void **ret);
	void (*disconnected)(void *userdata);

	/* Replies, or returns an errno to have that reported. */
	int (*called)(struct call *call, void *userdata);
};

/* fd is a listening socket, which stays the caller's. */
int varlink_server_new(sd_event *loop, int fd, const struct varlink_handlers *handlers,
		       void *userdata, struct varlink_server **ret);
void varlink_server_free(struct varlink_server *server);

/* A user's connections, or for user 0 everyone's. */
size_t varlink_server_n_connections(const struct varlink_server *server, uid_t uid);

/*
 * During `called`, for a call with "more": has the handler called again with it at each interval,
 * until it replies with an error or the connection closes. It may fail the call instead.
 */
int varlink_repeat_call(struct varlink_connection *connection, uint64_t interval_usec);
