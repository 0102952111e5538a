/* SPDX-License-Identifier: MIT */
#pragma once

#include "daemon/collector.h"
#include "daemon/query/view.h"
#include "daemon/varlink/server.h"

/* The methods of io.cgperf.Counters. */
struct service {
	struct collector *collector;
	struct server server;
	struct delegations delegations;
	uint64_t started_ns;

	/* What ListEvents has found out, and on which CPUs. */
	struct trial *trials;
	struct cpuset tried_cpus;
};

struct client {
	struct service *service;
	struct connection *connection;
	uid_t uid;
	bool privileged;
	struct subscription added;
};

int service_new(sd_event *loop, int listen_fd, struct collector *collector, struct service **ret);
void service_free(struct service *service);

/* Looks the privileged group up again, for new connections, and forgets the trials. */
void service_reload(struct service *service);
void service_forget_trials(struct service *service);

struct view client_view(const struct client *client);

/* Each of these replies, or returns an errno. */
int method_read(struct call *call, struct client *client);
int method_watch(struct call *call, struct client *client);
int method_add_events(struct call *call, struct client *client);
int method_remove_events(struct call *call, struct client *client);
int method_list_events(struct call *call, struct client *client);
int method_status(struct call *call, struct client *client);

void call_fail_no_such_event(struct call *call, const char *name);

/* Writes an Event, with as much as the client may know. */
void json_put_event(struct buffer *b, const struct client *client, const char *name,
		    const struct counter *counter);
