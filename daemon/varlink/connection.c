/* SPDX-License-Identifier: MIT */

#include <linux/sockios.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <utlist.h>

#include "common/log.h"
#include "daemon/varlink/holdings.h"
#include "daemon/varlink/memory.h"
#include "daemon/varlink/throttle.h"
#include "daemon/varlink/server.h"

/* The longest request. It can name some 5,000 cgroups with paths as long as Kubernetes makes. */
#define MAX_REQUEST_SIZE (1U << 20)

/* For users without privilege, whose targets could overlap without end. */
#define MAX_USER_REPLY_SIZE (16U << 20)

/* A request or a reply up to this size never waits for memory. */
#define SMALL_REQUEST_SIZE 4096
#define SMALL_REPLY_SIZE 16384

/* Up to this much for all connections, the kernel is not asked whether the daemon can afford it. */
#define ALWAYS_AFFORDABLE (1U << 20)

/* struct quota gives each user a quarter of these. */
#define MAX_CONNECTIONS 4096U
#define MAX_STREAM_BYTES (16U << 20)

/* What the kernel holds of an unread reply is charged to the daemon too. */
#define SEND_BUFFER_SIZE 8192
#define BULK_SEND_BUFFER_SIZE (128 << 10)

/* The kernel shows a reader's progress only in whole pieces, so they stay as small as otherwise. */
#define BULK_PIECE_SIZE 8000

#define ACCEPT_PAUSE_NS (100 * NSEC_PER_MSEC)
#define CROWD_CHECK_NS (100 * NSEC_PER_MSEC)

struct varlink_server {
	sd_event_source *listener, *pause, *next_turn, *crowd_check;
	struct varlink_handlers handlers;
	void *userdata;
	struct varlink_connection *connections;
	struct quota quota;
	struct quota streams; /* The bytes of the long requests that are being repeated. */
	struct holdings privileged, others;
	struct throttle throttle;
};

/*
 * A connection reads no further request while a reply is unsent, so a client that does not read
 * holds one reply at most. It answers one request per turn of the loop, so none can hog it. One
 * without privilege also waits for its user's turn before it is read from or answered.
 */
struct varlink_connection {
	struct call call; /* First, so that it leads to the connection. Valid in answer(). */
	struct varlink_server *server;
	void *userdata;
	uid_t uid;
	sd_event_source *io;

	/* A request stays in the input while it waits for memory, or is repeated. */
	struct buffer input, output;
	size_t n_answered; /* The next request starts here. */
	size_t n_searched; /* So much of it is known to hold no NUL. */
	size_t n_sent;
	int n_unread;  /* What the socket held, in its own units, when that was last looked at. */
	bool bulk;     /* The socket has the larger send buffer. */
	bool finished; /* Close when the output has gone. */

	sd_event_source *repeat;
	uint64_t interval_usec;
	size_t stream_bytes;

	struct holding holding;
	size_t wanted; /* If not 0, it waits to be allowed so much memory. */
	struct turn turn;
	struct varlink_connection *prev, *next;
};

static struct holdings *holdings_of(const struct varlink_connection *c)
{
	return c->uid == 0 ? &c->server->privileged : &c->server->others;
}

/* Has the timer fire at due_ns, or earlier if it is set for earlier. */
static void schedule(sd_event_source *timer, uint64_t due_ns)
{
	uint64_t due_usec = due_ns / NSEC_PER_USEC + 1, set_usec = UINT64_MAX;

	if (sd_event_source_get_enabled(timer, NULL) > 0)
		(void)sd_event_source_get_time(timer, &set_usec);
	if (due_ns == UINT64_MAX || set_usec <= due_usec)
		return;
	(void)sd_event_source_set_time(timer, due_usec);
	(void)sd_event_source_set_enabled(timer, SD_EVENT_ONESHOT);
}

/* Records what the connection holds now, and sees to it that those who wait are looked after. */
static int hold(struct varlink_connection *c, size_t size, uint64_t progress_ns)
{
	struct holdings *all = holdings_of(c);
	bool frees = size < c->holding.size;
	int r = 0;

	/* One that has only tried again keeps its place. */
	if (c->wanted == 0 || !c->holding.waiting || size != c->holding.size)
		r = holdings_update(all, &c->holding, size, progress_ns);
	if (c->wanted > 0)
		holdings_wait(all, &c->holding);

	if (all->waiting || all->bytes.used > all->bytes.limit)
		schedule(c->server->crowd_check, frees ? 0 : now_ns() + CROWD_CHECK_NS);
	return r;
}

static void stop_repeating(struct varlink_connection *c)
{
	c->repeat = sd_event_source_disable_unref(c->repeat);
	quota_release(&c->server->streams, c->uid, c->stream_bytes);
	c->stream_bytes = 0;
}

static void connection_free(struct varlink_connection *c)
{
	DL_DELETE(c->server->connections, c);
	quota_release(&c->server->quota, c->uid, 1);
	c->wanted = 0;
	(void)hold(c, 0, 0);
	throttle_cancel(&c->turn);

	if (c->userdata)
		c->server->handlers.disconnected(c->userdata);
	stop_repeating(c);
	sd_event_source_disable_unref(c->io);
	buffer_clear(&c->input);
	buffer_clear(&c->output);
	free(c);
}

/*
 * Asks to hold `size` bytes, and says how many it may hold. -EAGAIN: it has to wait. -EMSGSIZE:
 * waiting would not help.
 */
static int ask_for_memory(struct varlink_connection *c, size_t size, size_t *allowance)
{
	struct holdings *all = holdings_of(c);
	size_t most = c->uid == 0 ? SIZE_MAX : MAX_USER_REPLY_SIZE;

	if (size > most) {
		*allowance = most;
		return -EMSGSIZE;
	}
	c->wanted = size;
	if (!holdings_admit(all, &c->holding, size))
		return -EAGAIN;

	if (all->bytes.used + size <= ALWAYS_AFFORDABLE) {
		*allowance = ALWAYS_AFFORDABLE - all->bytes.used;
	} else if (size <= ALWAYS_AFFORDABLE || *allowance <= ALWAYS_AFFORDABLE) {
		/* The rest is left for counting, and by users for root. */
		uint64_t spare = memory_headroom() / (c->uid == 0 ? 2 : 8);

		*allowance = MIN(spare, size <= ALWAYS_AFFORDABLE ? ALWAYS_AFFORDABLE : most);
	}

	if (size > *allowance && holdings_run_short(all, &c->holding, size))
		return -EAGAIN;
	c->wanted = 0;
	return size > *allowance ? -EMSGSIZE : 0;
}

static int ask_for_reply_memory(struct call *call, size_t size)
{
	return ask_for_memory((struct varlink_connection *)call, size, &call->allowance);
}

/* The input keeps the room of its longest request for as long as one byte is left in it. */
static size_t input_bytes(const struct varlink_connection *c)
{
	return c->input.capacity > SMALL_REQUEST_SIZE + 1 ? c->input.capacity : 0;
}

static bool has_request(struct varlink_connection *c)
{
	size_t size = c->input.size - c->n_answered;

	if (c->n_searched < size)
		c->n_searched += strlen(c->input.data + c->n_answered + c->n_searched);
	return c->n_searched < size;
}

static void fail_too_large(struct varlink_connection *c)
{
	size_t limit = c->call.allowance;

	call_fail_limit(&c->call, "MessageTooLarge", limit,
			"%s at most %zu bytes; ask for fewer cgroups, events or CPUs",
			limit == MAX_USER_REPLY_SIZE
				? "a reply to you may have"
				: "cgperfd is short of memory, and can afford a reply of",
			limit);
}

static void run_call(struct varlink_connection *c)
{
	int r;

	c->call.allowance = SMALL_REPLY_SIZE;
	c->call.ask_for_memory = ask_for_reply_memory;
	r = c->server->handlers.called(&c->call, c->userdata);

	if (r >= 0 && c->output.failed)
		r = -ENOMEM;
	if (r < 0)
		buffer_clear(&c->output);
	if (r == -EMSGSIZE)
		fail_too_large(c);
	else if (r < 0 && c->wanted == 0)
		call_fail_errno(&c->call, r);

	if (c->call.oneway)
		buffer_clear(&c->output);
	if (c->call.failed)
		stop_repeating(c);
}

static void answer(struct varlink_connection *c)
{
	/* After what is no call, there is no telling what the client meant by the rest. */
	if (call_parse(&c->call, c->input.data + c->n_answered, c->n_searched, &c->output) < 0)
		c->finished = true;
	else
		run_call(c);
	call_clear(&c->call);
	if (c->repeat || c->wanted > 0)
		return;

	c->n_answered += c->n_searched + 1;
	c->n_searched = 0;
	if (c->n_answered == c->input.size) {
		buffer_clear(&c->input);
		c->n_answered = 0;
	}
}

static int receive(struct varlink_connection *c, int fd)
{
	struct buffer *input = &c->input;
	size_t allowance = 0;
	ssize_t n;

	buffer_consume(input, c->n_answered);
	c->n_answered = 0;
	if (input->size + 1 == input->capacity &&
	    ask_for_memory(c, 2 * input->capacity, &allowance) == -EAGAIN)
		return 0;
	if (!buffer_reserve(input, input->capacity > 0 ? 1 : SMALL_REQUEST_SIZE))
		return -ENOMEM;

	n = recv(fd, input->data + input->size, input->capacity - input->size - 1, MSG_DONTWAIT);
	if (n < 0)
		return errno == EAGAIN || errno == EINTR ? 0 : negative_errno(errno);

	buffer_commit(input, (size_t)n);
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

static int count_unread(const struct varlink_connection *c)
{
	int n = 0;

	(void)ioctl(sd_event_source_get_io_fd(c->io), SIOCOUTQ, &n);
	return n;
}

static int transmit(struct varlink_connection *c, int fd)
{
	if (c->output.size == 0)
		return 0;

	size_send_buffer(c, fd);
	do {
		size_t left = c->output.size - c->n_sent;
		ssize_t n = send(fd, c->output.data + c->n_sent,
				 c->bulk ? MIN(left, BULK_PIECE_SIZE) : left,
				 MSG_DONTWAIT | MSG_NOSIGNAL);

		if (n < 0)
			return errno == EAGAIN || errno == EINTR ? 0 : negative_errno(errno);
		c->n_sent += (size_t)n;
	} while (c->bulk && c->n_sent < c->output.size);

	if (c->n_sent == c->output.size) {
		buffer_clear(&c->output);
		c->n_sent = 0;
	}
	return 0;
}

/* Reads, and answers a request or repeats the last. Returns how many calls that made. */
static int serve(struct varlink_connection *c)
{
	int r = has_request(c) ? 0 : receive(c, sd_event_source_get_io_fd(c->io));
	bool complete = has_request(c);

	if (c->n_searched > MAX_REQUEST_SIZE) {
		call_fail_limit(&(struct call){ .reply = &c->output }, "MessageTooLarge",
				MAX_REQUEST_SIZE, "a request may have at most %u bytes",
				MAX_REQUEST_SIZE);
		c->finished = true;
	} else if (complete) {
		answer(c);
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
	if (c->output.size == 0 && (c->repeat || c->wanted > 0))
		events = 0;
	else if (c->output.size > 0 || has_request(c))
		events = EPOLLOUT;
	if (events == EPOLLOUT)
		c->n_unread = count_unread(c);

	r = sd_event_source_set_io_events(c->io, events);
	if (r >= 0 && c->repeat && c->output.size == 0 && c->wanted == 0)
		r = resume_repeat(c);
	return r < 0 ? r : hold(c, input_bytes(c) - c->stream_bytes + c->output.size, now_ns());
}

/* Not the wall clock: a user should not pay for the time in which the daemon did not run. */
static uint64_t cpu_time_ns(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ts);
	return (uint64_t)ts.tv_sec * NSEC_PER_SEC + (uint64_t)ts.tv_nsec;
}

/* New clients wait in the socket's backlog meanwhile. */
static void pause_accepting(struct varlink_server *server)
{
	schedule(server->pause, now_ns() + ACCEPT_PAUSE_NS);
	(void)sd_event_source_set_enabled(server->listener, SD_EVENT_OFF);
}

/*
 * Charges the accepting or closing of a user's connection. The turns of the event loop that come
 * with it take twice as long again, and cannot be measured from here.
 */
static void charge_connection(struct varlink_server *server, uint64_t start_ns)
{
	if (throttle_charge_connection(&server->throttle, now_ns(), 3 * (cpu_time_ns() - start_ns)))
		pause_accepting(server);
}

static void connection_close(struct varlink_connection *c)
{
	struct varlink_server *server = c->server;
	uint64_t start_ns = c->uid == 0 ? 0 : cpu_time_ns();

	connection_free(c);
	if (start_ns > 0)
		charge_connection(server, start_ns);
}

/* Does the connection's next piece of work, at its user's expense. */
static void step(struct varlink_connection *c)
{
	uint64_t start_ns = c->uid == 0 ? 0 : cpu_time_ns();
	int n_calls, r;

	c->wanted = 0;
	n_calls = c->output.size == 0 ? serve(c) : 0;
	r = n_calls < 0 ? n_calls : proceed(c);

	if (c->uid != 0)
		throttle_charge(&c->server->throttle, c->uid, now_ns(), cpu_time_ns() - start_ns,
				n_calls > 0);
	if (r < 0)
		connection_close(c);
}

static int on_turn(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct varlink_server *server = userdata;
	uint64_t due_ns = 0;
	struct turn *turn = throttle_next(&server->throttle, now_ns(), &due_ns);

	if (turn)
		step(turn->userdata);
	schedule(source, turn ? 0 : due_ns);
	return 0;
}

/* It may only seem so, because the daemon was busy or its user has to wait for a turn. */
static bool has_stalled(struct varlink_connection *c)
{
	int before = c->n_unread, n_unreceived = 0;

	if (c->turn.user)
		return false;
	if (c->output.size > 0 || has_request(c)) {
		c->n_unread = count_unread(c);
		return c->n_unread >= before && c->n_unread > 0;
	}
	(void)ioctl(sd_event_source_get_io_fd(c->io), SIOCINQ, &n_unreceived);
	return n_unreceived == 0;
}

/* Closes one stalled connection, or lets one that waits go on. Returns whether it did either. */
static bool relieve(struct varlink_server *server, struct holdings *all)
{
	uint64_t now = now_ns();
	struct holding *holding = holdings_choose_victim(all, now);

	if (holding && has_stalled(holding->userdata)) {
		log_with(LOG_FIELDS(FIELD_USER(holding->uid)), LOG_NOTICE, 0,
			 "closing a stalled connection of user %u, to make room for others",
			 holding->uid);
		connection_close(holding->userdata);
	} else if (holding && hold(holding->userdata, holding->size, now) < 0) {
		connection_close(holding->userdata);
	}
	if (holding)
		return true;

	DL_FOREACH(all->waiting, holding) {
		struct varlink_connection *c = holding->userdata;

		if ((c->uid == 0 || throttle_allows(&server->throttle, c->uid, now)) &&
		    holdings_admit(all, holding, c->wanted)) {
			step(c);
			return true;
		}
	}
	if (all->waiting || all->bytes.used > all->bytes.limit)
		schedule(server->crowd_check, now + CROWD_CHECK_NS);
	return false;
}

static int on_crowd_check(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct varlink_server *server = userdata;

	if (relieve(server, &server->privileged))
		schedule(source, 0);
	if (relieve(server, &server->others))
		schedule(source, 0);
	return 0;
}

/* A reply that has been made is sent without waiting, since it takes up memory. */
static void step_in_turn(struct varlink_connection *c)
{
	if (c->uid == 0 || c->output.size > 0)
		step(c);
	else if (throttle_enqueue(&c->server->throttle, c->uid, &c->turn) < 0 ||
		 sd_event_source_set_io_events(c->io, 0) < 0)
		connection_close(c);
	else
		schedule(c->server->next_turn, 0);
}

static int on_io(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct varlink_connection *c = userdata;

	if (!c->turn.user && c->wanted == 0 && (!c->repeat || c->output.size > 0))
		step_in_turn(c);
	else if (events & (EPOLLHUP | EPOLLERR))
		connection_close(c);
	return 0;
}

static int on_repeat(sd_event_source *source, uint64_t due_usec, void *userdata)
{
	struct varlink_connection *c = userdata;

	if (c->output.size == 0 && c->wanted == 0)
		step_in_turn(c);
	return 0;
}

int varlink_repeat_call(struct varlink_connection *c, uint64_t interval_usec)
{
	struct quota *streams = &c->server->streams;

	c->call.continues = true;
	if (c->repeat)
		return 0;

	if (input_bytes(c) > 0) {
		size_t limit = quota_share(streams, c->uid);

		if (!quota_has_room(streams, c->uid, input_bytes(c))) {
			call_fail_limit(&c->call, "MessageTooLarge", limit,
					"the requests of open streams take too much memory (%zu "
					"bytes at most for you); close some, or name fewer targets",
					limit);
			return 0;
		}
		if (quota_take(streams, c->uid, input_bytes(c)) < 0)
			return -ENOMEM;
		c->stream_bytes = input_bytes(c);
	}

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

static int add_connection(struct varlink_server *server, int *fd, uid_t uid)
{
	struct varlink_connection *c;
	int r;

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

static int accept_connection(struct varlink_server *server, int listen_fd, uid_t *ret_uid)
{
	_cleanup_close_ int fd = accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	int r;

	if (fd < 0)
		return negative_errno(errno);
	r = server->handlers.identify(fd, server->userdata, ret_uid);
	if (r < 0)
		return r;

	/* The sooner a flood of those who only hang up is through, the less it delays the rest. */
	if (*ret_uid != 0 && recv(fd, &(char){ 0 }, 1, MSG_PEEK) == 0)
		return 0;
	return add_connection(server, &fd, *ret_uid);
}

static int on_listener(sd_event_source *source, int listen_fd, uint32_t events, void *userdata)
{
	struct varlink_server *server = userdata;
	uint64_t start_ns = cpu_time_ns();
	uid_t uid = 0;
	int r = accept_connection(server, listen_fd, &uid);

	if (uid != 0)
		charge_connection(server, start_ns);
	if (r >= 0 || r == -EAGAIN || r == -EINTR || r == -ECONNABORTED)
		return 0;

	/* Out of descriptors or memory, and we must not spin. */
	log_warning_errno(r, "cannot accept a connection: %m");
	pause_accepting(server);
	return 0;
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
		.streams.limit = MAX_STREAM_BYTES,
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
	if (r >= 0)
		r = sd_event_add_time(loop, &server->crowd_check, CLOCK_MONOTONIC, UINT64_MAX, 1,
				      on_crowd_check, server);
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
	sd_event_source_disable_unref(server->crowd_check);
	sd_event_source_disable_unref(server->next_turn);
	sd_event_source_disable_unref(server->pause);
	sd_event_source_disable_unref(server->listener);
	free(server);
}

size_t varlink_server_n_connections(const struct varlink_server *server, uid_t uid)
{
	return uid == 0 ? server->quota.used : quota_used_by(&server->quota, uid);
}
