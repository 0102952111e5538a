/* SPDX-License-Identifier: MIT */

#include <sys/epoll.h>
#include <sys/socket.h>
#include <utlist.h>

#include "common/log.h"
#include "daemon/service/holdings.h"
#include "daemon/service/throttle.h"
#include "daemon/service/varlink.h"

#define READ_SIZE 4096
#define ACCEPT_PAUSE_USEC 100000

/* struct quota gives each user a quarter. */
#define MAX_CONNECTIONS 4096U

/* What the kernel holds of an unread reply is charged to the daemon too. */
#define SEND_BUFFER_SIZE 8192
#define BULK_SEND_BUFFER_SIZE (128 << 10)

struct varlink_server {
	sd_event_source *listener, *pause, *next_turn;
	struct varlink_handlers handlers;
	void *userdata;
	struct varlink_connection *connections;
	struct quota quota;
	struct holdings privileged, others;
	struct throttle throttle;
};

/*
 * A connection reads no further request while a reply is unsent, so a client that does not read
 * holds one reply at most. It answers one request per turn of the loop, so none can hog it. One
 * without privilege also waits for its user's turn before it is read from or answered.
 */
struct varlink_connection {
	struct varlink_server *server;
	void *userdata;
	uid_t uid;
	sd_event_source *io;

	struct buffer input, output;
	size_t n_searched; /* So much of the input is known to hold no NUL. */
	size_t n_sent;
	bool bulk;     /* The socket has the larger send buffer. */
	bool finished; /* Close when the output has gone. */

	struct call call; /* Kept while it repeats. */
	sd_event_source *repeat;
	uint64_t interval_usec;

	struct holding holding;
	struct turn turn;
	struct varlink_connection *prev, *next;
};

static struct holdings *holdings_of(const struct varlink_connection *c)
{
	return c->uid == 0 ? &c->server->privileged : &c->server->others;
}

static void connection_free(struct varlink_connection *c)
{
	DL_DELETE(c->server->connections, c);
	quota_release(&c->server->quota, c->uid, 1);
	(void)holdings_update(holdings_of(c), &c->holding, 0);
	throttle_cancel(&c->turn);

	if (c->userdata)
		c->server->handlers.disconnected(c->userdata);
	sd_event_source_disable_unref(c->repeat);
	sd_event_source_disable_unref(c->io);
	call_clear(&c->call);
	buffer_clear(&c->input);
	buffer_clear(&c->output);
	free(c);
}

/* Records what the connection holds now, and closes stalled ones if that makes too much. */
static int account_buffers(struct varlink_connection *c)
{
	/* The input keeps the room of its longest request for as long as one byte is left in it. */
	size_t size = c->input.capacity + c->output.size + c->call.footprint;
	struct holdings *all = holdings_of(c);
	int r = holdings_update(all, &c->holding, size);

	for (struct holding *victim; (victim = holdings_choose_victim(all, &c->holding));) {
		log_with(LOG_FIELDS(FIELD_USER(victim->uid)), LOG_NOTICE, 0,
			 "closing a stalled connection of user %u, to make room for others",
			 victim->uid);
		connection_free(victim->userdata);
	}
	return r;
}

static bool has_request(struct varlink_connection *c)
{
	if (c->n_searched < c->input.size)
		c->n_searched += strlen(c->input.data + c->n_searched);
	return c->n_searched < c->input.size;
}

static void answer(struct varlink_connection *c)
{
	int r = c->server->handlers.called(&c->call, c->userdata);

	if (r >= 0 && c->output.failed)
		r = -ENOMEM;
	if (r < 0)
		buffer_clear(&c->output);
	if (r == -EMSGSIZE)
		call_fail_limit(&c->call, "MessageTooLarge", MAX_USER_REPLY_SIZE,
				"a reply to you may have at most %u bytes; ask for fewer cgroups, "
				"events or CPUs",
				MAX_USER_REPLY_SIZE);
	else if (r < 0)
		call_fail_errno(&c->call, r);

	if (c->call.oneway)
		buffer_clear(&c->output);
	if (c->call.failed || !c->repeat) {
		c->repeat = sd_event_source_disable_unref(c->repeat);
		call_clear(&c->call);
	}
}

static void take_request(struct varlink_connection *c)
{
	/*
	 * After something that is no call, there is no telling what the client meant by the rest.
	 */
	if (call_parse(&c->call, c->input.data, c->n_searched, &c->output) < 0)
		c->finished = true;
	else
		answer(c);

	buffer_consume(&c->input, c->n_searched + 1);
	c->n_searched = 0;
	if (c->input.size == 0)
		buffer_clear(&c->input);
}

static int receive(struct varlink_connection *c, int fd)
{
	char *room = buffer_reserve(&c->input, READ_SIZE);
	ssize_t n;

	if (!room)
		return -ENOMEM;

	n = recv(fd, room, MAX(READ_SIZE, c->input.capacity - c->input.size - 1), MSG_DONTWAIT);
	if (n < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : negative_errno(errno);

	buffer_commit(&c->input, (size_t)n);
	c->finished = n == 0;
	return 0;
}

/* Only while far more is left than it holds, so that a stalled client still counts as one. */
static void size_send_buffer(struct varlink_connection *c, int fd)
{
	bool bulk = c->uid == 0 && c->output.size - c->n_sent > (size_t)8 * BULK_SEND_BUFFER_SIZE;

	if (bulk != c->bulk)
		(void)setsockopt(fd, SOL_SOCKET, SO_SNDBUF,
				 &(int){ bulk ? BULK_SEND_BUFFER_SIZE : SEND_BUFFER_SIZE },
				 sizeof(int));
	c->bulk = bulk;
}

static int transmit(struct varlink_connection *c, int fd)
{
	ssize_t n;

	if (c->output.size == 0)
		return 0;

	size_send_buffer(c, fd);
	n = send(fd, c->output.data + c->n_sent, c->output.size - c->n_sent,
		 MSG_DONTWAIT | MSG_NOSIGNAL);
	if (n < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : negative_errno(errno);

	c->n_sent += (size_t)n;
	if (c->n_sent == c->output.size) {
		buffer_clear(&c->output);
		c->n_sent = 0;
	}
	return 0;
}

/* Reads, and answers a request or repeats the last. Returns how many calls that made. */
static int serve(struct varlink_connection *c)
{
	bool complete;
	int r;

	if (c->repeat) {
		answer(c);
		return 1;
	}

	r = has_request(c) ? 0 : receive(c, sd_event_source_get_io_fd(c->io));
	complete = has_request(c);
	if (c->n_searched > MAX_REQUEST_SIZE) {
		call_fail_limit(&(struct call){ .reply = &c->output }, "MessageTooLarge",
				MAX_REQUEST_SIZE, "a request may have at most %u bytes",
				MAX_REQUEST_SIZE);
		c->finished = true;
	} else if (complete) {
		take_request(c);
	}
	return r < 0 ? r : complete;
}

/*
 * The timer rests while a reply is unread or waits for its turn, or stalled streams would cost time
 * that nobody pays for. It then skips the ticks that it has missed.
 */
static int resume_repeat(struct varlink_connection *c)
{
	uint64_t due_usec, now_usec = now_ns() / NSEC_PER_USEC;
	int r = sd_event_source_get_time(c->repeat, &due_usec);

	if (r < 0 || sd_event_source_get_enabled(c->repeat, NULL) > 0)
		return r;

	due_usec +=
		((MAX(now_usec, due_usec) - due_usec) / c->interval_usec + 1) * c->interval_usec;
	r = sd_event_source_set_time(c->repeat, due_usec);
	return r < 0 ? r : sd_event_source_set_enabled(c->repeat, SD_EVENT_ONESHOT);
}

/* Sends what it can, and then waits for whatever comes next. An error ends the connection. */
static int proceed(struct varlink_connection *c)
{
	uint32_t events = EPOLLIN;
	int r = c->output.failed ? -ENOMEM : transmit(c, sd_event_source_get_io_fd(c->io));

	if (r < 0)
		return r;
	if (c->finished && c->output.size == 0)
		return -ESHUTDOWN;

	/* Waiting for room to write is also how a request that is already here gets its turn. */
	if (c->output.size > 0 || (!c->repeat && has_request(c)))
		events = EPOLLOUT;
	else if (c->repeat)
		events = 0;

	r = sd_event_source_set_io_events(c->io, events);
	if (r >= 0 && c->repeat && c->output.size == 0)
		r = resume_repeat(c);
	return r < 0 ? r : account_buffers(c);
}

/* Not the wall clock: a user should not pay for the time in which the daemon did not run. */
static uint64_t cpu_time_ns(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ts);
	return (uint64_t)ts.tv_sec * NSEC_PER_SEC + (uint64_t)ts.tv_nsec;
}

/* Does the connection's next piece of work, at its user's expense. */
static void step(struct varlink_connection *c)
{
	uint64_t start_ns = c->uid == 0 ? 0 : cpu_time_ns();
	int n_calls = c->output.size == 0 ? serve(c) : 0;
	int r = n_calls < 0 ? n_calls : proceed(c);

	if (c->uid != 0)
		throttle_charge(&c->server->throttle, c->uid, now_ns(), cpu_time_ns() - start_ns,
				n_calls > 0);
	if (r < 0)
		connection_free(c);
}

static void schedule_turn(struct varlink_server *server, uint64_t due_ns)
{
	(void)sd_event_source_set_time(server->next_turn, due_ns / NSEC_PER_USEC + 1);
	(void)sd_event_source_set_enabled(server->next_turn,
					  due_ns < UINT64_MAX ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
}

static int on_turn(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct varlink_server *server = userdata;
	uint64_t due_ns = 0;
	struct turn *turn = throttle_next(&server->throttle, now_ns(), &due_ns);

	if (turn)
		step(turn->userdata);
	schedule_turn(server, due_ns);
	return 0;
}

/* A reply that has been made is sent without waiting, since it takes up memory. */
static void step_in_turn(struct varlink_connection *c)
{
	if (c->uid == 0 || c->output.size > 0)
		step(c);
	else if (throttle_enqueue(&c->server->throttle, c->uid, &c->turn) < 0 ||
		 sd_event_source_set_io_events(c->io, 0) < 0)
		connection_free(c);
	else
		schedule_turn(c->server, 0);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct varlink_connection *c = userdata;

	if (!c->turn.user && (!c->repeat || c->output.size > 0))
		step_in_turn(c);
	else if (events & (EPOLLHUP | EPOLLERR))
		connection_free(c);
	return 0;
}

static int on_repeat(sd_event_source *source, uint64_t due_usec, void *userdata)
{
	struct varlink_connection *c = userdata;

	if (c->output.size == 0)
		step_in_turn(c);
	return 0;
}

int varlink_repeat_call(struct varlink_connection *c, uint64_t interval_usec)
{
	c->call.continues = true;
	if (c->repeat)
		return 0;

	c->interval_usec = interval_usec;
	return sd_event_add_time_relative(sd_event_source_get_event(c->io), &c->repeat,
					  CLOCK_MONOTONIC, interval_usec, 1, on_repeat, c);
}

static void refuse_connection(const struct varlink_server *server, int fd, uid_t uid)
{
	_cleanup_(buffer_clear) struct buffer reply = { 0 };
	size_t limit = quota_share(&server->quota, uid);

	log_with(LOG_FIELDS(FIELD_USER(uid)), LOG_NOTICE, 0,
		 "refusing a connection of user %u, as there are too many", uid);
	call_fail_limit(&(struct call){ .reply = &reply }, "TooManyConnections", limit,
			"cgperfd has too many connections (%zu at most for you); close some",
			limit);
	if (!reply.failed)
		(void)send(fd, reply.data, reply.size, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static int add_connection(struct varlink_server *server, int *fd)
{
	struct varlink_connection *c;
	uid_t uid;
	int r = server->handlers.identify(*fd, server->userdata, &uid);

	if (r < 0)
		return r;
	if (!quota_has_room(&server->quota, uid, 1)) {
		refuse_connection(server, *fd, uid);
		return 0;
	}

	c = calloc(1, sizeof(*c));
	if (!c || quota_take(&server->quota, uid, 1) < 0) {
		free(c);
		return -ENOMEM;
	}
	c->server = server;
	c->uid = c->holding.uid = uid;
	c->holding.userdata = c->turn.userdata = c;
	DL_APPEND(server->connections, c);

	(void)setsockopt(*fd, SOL_SOCKET, SO_SNDBUF, &(int){ SEND_BUFFER_SIZE }, sizeof(int));
	r = sd_event_add_io(sd_event_source_get_event(server->listener), &c->io, *fd, EPOLLIN,
			    on_io, c);
	if (r >= 0) {
		(void)sd_event_source_set_io_fd_own(c->io, true);
		*fd = -1;
		r = server->handlers.connected(c, uid, server->userdata, &c->userdata);
	}
	if (r < 0)
		connection_free(c);
	return r;
}

static int on_pause_over(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct varlink_server *server = userdata;

	return sd_event_source_set_enabled(server->listener, SD_EVENT_ON);
}

static int on_listener(sd_event_source *source, int listen_fd, uint32_t events, void *userdata)
{
	_cleanup_close_ int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct varlink_server *server = userdata;
	int r = fd < 0 ? negative_errno(errno) : add_connection(server, &fd);

	if (r >= 0 || r == -EAGAIN || r == -EINTR || r == -ECONNABORTED)
		return 0;

	/* Out of descriptors or memory. The client waits in the backlog, and we must not spin. */
	log_warning_errno(r, "cannot accept a connection: %m");
	(void)sd_event_source_set_time_relative(server->pause, ACCEPT_PAUSE_USEC);
	(void)sd_event_source_set_enabled(server->pause, SD_EVENT_ONESHOT);
	return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

int varlink_server_new(sd_event *loop, int fd, const struct varlink_handlers *handlers,
		       void *userdata, struct varlink_server **ret)
{
	struct varlink_server *server = malloc(sizeof(*server));
	int r;

	if (!server)
		return -ENOMEM;
	*server = (struct varlink_server){
		.handlers = *handlers,
		.userdata = userdata,
		.quota.limit = MAX_CONNECTIONS,
		.privileged.bytes.limit = 16U << 20,
		.others.bytes.limit = 8U << 20,
	};

	r = sd_event_add_io(loop, &server->listener, fd, EPOLLIN, on_listener, server);
	if (r >= 0)
		r = sd_event_add_time(loop, &server->pause, CLOCK_MONOTONIC, UINT64_MAX, 0,
				      on_pause_over, server);
	if (r >= 0)
		r = sd_event_add_time(loop, &server->next_turn, CLOCK_MONOTONIC, UINT64_MAX, 1,
				      on_turn, server);
	if (r < 0) {
		varlink_server_free(server);
		return r;
	}

	*ret = server;
	return 0;
}

void varlink_server_free(struct varlink_server *server)
{
	struct varlink_connection *c, *next;

	if (!server)
		return;
	DL_FOREACH_SAFE(server->connections, c, next)
		connection_free(c);
	throttle_clear(&server->throttle);
	sd_event_source_disable_unref(server->next_turn);
	sd_event_source_disable_unref(server->pause);
	sd_event_source_disable_unref(server->listener);
	free(server);
}

size_t varlink_server_n_connections(const struct varlink_server *server, uid_t uid)
{
	return uid == 0 ? server->quota.used : quota_used_by(&server->quota, uid);
}
