/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/collector.h"
#include "daemon/service/varlink.h"

/* The methods of io.cgperf.Counters. */
struct service {
	struct collector *collector;
	struct varlink_server *server;
	uint64_t started_ns;
};

struct client {
	struct service *service;
	struct varlink_connection *connection;
	struct subscription added;
};

int service_new(sd_event *loop, int listen_fd, struct collector *collector, struct service **ret);
void service_free(struct service *service);

/* Each of these replies, or returns an errno. */
int method_read(struct call *call, struct client *client);
int method_watch(struct call *call, struct client *client);
int method_add_events(struct call *call, struct client *client);
int method_remove_events(struct call *call, struct client *client);
int method_list_events(struct call *call, struct client *client);
int method_status(struct call *call, struct client *client);

void call_fail_no_such_event(struct call *call, const char *name);

/* Writes an Event. */
void json_put_event(struct buffer *b, const struct collector *c, const char *name,
		    const struct counter *counter);
