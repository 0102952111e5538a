/* SPDX-License-Identifier: MIT */

/* Hands each call to its method, and answers Varlink's own. */

#include "daemon/query/service.h"
#include "daemon/query/descriptions.h"

static const struct {
	const char *name;
	const char *description;
} interfaces[] = {
	{ INTERFACE, COUNTERS_DESCRIPTION },
	{ VARLINK_INTERFACE, VARLINK_DESCRIPTION },
};

static int method_get_info(struct call *call, struct client *client)
{
	if (!call_get_parameters(call, NO_PARAMETERS))
		return 0;

	call_begin_reply(call);
	json_put_string(call->reply, "vendor", "The cgperf authors");
	json_put_string(call->reply, "product", "cgperfd");
	json_put_string(call->reply, "version", CGPERF_VERSION);
	json_put_string(call->reply, "url", "");
	json_begin_array(call->reply, "interfaces");
	for (size_t i = 0; i < ARRAY_SIZE(interfaces); i++)
		json_put_string(call->reply, NULL, interfaces[i].name);
	json_end_array(call->reply);
	call_end_reply(call);
	return 0;
}

static int method_get_interface_description(struct call *call, struct client *client)
{
	const char *name;

	if (!call_get_parameters(call, JSON_FIELDS({ "interface", JSON_STRING, &name, true })))
		return 0;

	for (size_t i = 0; i < ARRAY_SIZE(interfaces); i++)
		if (streq(name, interfaces[i].name)) {
			call_begin_reply(call);
			json_put_string(call->reply, "description", interfaces[i].description);
			call_end_reply(call);
			return 0;
		}

	call_fail_varlink(call, "InterfaceNotFound", "interface", name);
	return 0;
}

static const struct {
	const char *name;
	int (*run)(struct call *call, struct client *client);
	bool privileged;
} methods[] = {
	{ INTERFACE ".Read", method_read },
	{ INTERFACE ".Watch", method_watch },
	{ INTERFACE ".AddEvents", method_add_events, true },
	{ INTERFACE ".RemoveEvents", method_remove_events },
	{ INTERFACE ".ListEvents", method_list_events, true },
	{ INTERFACE ".Status", method_status },
	{ VARLINK_INTERFACE ".GetInfo", method_get_info },
	{ VARLINK_INTERFACE ".GetInterfaceDescription", method_get_interface_description },
};

static int fail_unknown_method(struct call *call)
{
	const char *dot = strrchr(call->method, '.');
	_cleanup_free_ char *name = strndup(call->method, dot ? (size_t)(dot - call->method) : 0);

	if (!name)
		return -ENOMEM;

	if (streq(name, INTERFACE) || streq(name, VARLINK_INTERFACE) || !dot)
		call_fail_varlink(call, "MethodNotFound", "method", call->method);
	else
		call_fail_varlink(call, "InterfaceNotFound", "interface", name);
	return 0;
}

static int fail_denied(struct call *call)
{
	call_begin_error(call, "PermissionDenied");
	call_end_error(call, "only root and the group " PRIVILEGED_GROUP " may add or list events");
	return 0;
}

static int on_call(struct call *call, void *userdata)
{
	struct client *client = userdata;

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++)
		if (streq(call->method, methods[i].name))
			return methods[i].privileged && !client->privileged
				       ? fail_denied(call)
				       : methods[i].run(call, client);
	return fail_unknown_method(call);
}

struct view client_view(const struct client *client)
{
	struct delegations *delegations = &client->service->delegations;

	return (struct view){ delegations->tree, delegations, client->privileged, client->uid,
			      now_ns() };
}

static int on_connect(struct connection *connection, const struct peer *peer, void *userdata,
		      void **ret)
{
	struct client *client = malloc(sizeof(*client));

	if (!client)
		return -ENOMEM;
	*client = (struct client){ userdata, connection, peer->uid, peer->privileged };
	*ret = client;
	return 0;
}

static void on_disconnect(void *userdata)
{
	struct client *client = userdata;

	subscription_clear(&client->added);
	(void)collector_sync(client->service->collector);
	free(client);
}

void service_reload(struct service *service)
{
	server_reload(&service->server);
	service_forget_trials(service);
}

DEFINE_CLEANUP(struct service *, service_free)

int service_new(sd_event *loop, int listen_fd, struct collector *collector, struct service **ret)
{
	static const struct connection_handlers handlers = { on_connect, on_disconnect, on_call };
	_cleanup_(service_freep) struct service *service = malloc(sizeof(*service));
	const struct tracker *t = collector->tracker;
	int r;

	if (!service)
		return -ENOMEM;
	*service = (struct service){
		.collector = collector,
		.delegations = { t->tree, t->root_fd, t->root },
		.started_ns = now_ns(),
	};

	r = server_init(&service->server, loop, listen_fd, &handlers, service);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(service);
	return 0;
}

void service_free(struct service *service)
{
	if (!service)
		return;
	server_clear(&service->server);
	service_forget_trials(service);
	delegations_clear(&service->delegations);
	free(service);
}
