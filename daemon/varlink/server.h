/* SPDX-License-Identifier: MIT */
#pragma once

/* The transport as a whole. It knows nothing of cgroups. */

#include "daemon/varlink/connection.h"

/* A Varlink server. A zeroed struct can be cleared. */
struct server {
	sd_event_source *listener, *pause;
	gid_t privileged_group;
	struct connections connections;
};

/* fd is a listening socket, which stays the caller's. Clear the server even if this fails. */
int server_init(struct server *server, sd_event *loop, int fd,
		const struct connection_handlers *handlers, void *userdata);
void server_clear(struct server *server);

/* Looks the privileged group up again, for the connections that come from now on. */
void server_reload(struct server *server);
