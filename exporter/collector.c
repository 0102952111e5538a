/* SPDX-License-Identifier: MIT */

#include <pthread.h>
#include <sys/eventfd.h>

#include "common/log.h"
#include "exporter/collector.h"

struct collector {
	const char *socket_path;
	uint64_t timeout_ns;
	collector_done_fn *done;
	void *userdata;

	int finished_fd;
	sd_event_source *source;
	pthread_t thread;
	bool busy, daemon_down;

	/* These belong to the thread until it is joined. */
	struct cgperf_reading *reading;
	struct cgperf_status *status;
	char *message;
	int result;
};

DEFINE_CLEANUP(struct cgperf *, cgperf_free)
DEFINE_CLEANUP(struct collector *, collector_free)

/* A new connection each time costs little, and is always to the daemon that runs now. */
static int ask_daemon(struct collector *c)
{
	_cleanup_(cgperf_freep) struct cgperf *client = NULL;
	const struct cgperf_read_options options =
		CGPERF_READ_OPTIONS(.flags = CGPERF_READ_BY_PATH | CGPERF_READ_NO_IDLE);
	int r;

	r = cgperf_new(c->socket_path, &client);
	if (r < 0)
		return fail_with(&c->message, r, "cannot set up a connection to cgperfd: %m");
	cgperf_set_timeout(client, (unsigned int)(c->timeout_ns / NSEC_PER_MSEC));

	r = cgperf_connect(client);
	if (r >= 0)
		r = cgperf_read(client, &options, &c->reading);
	if (r >= 0)
		r = cgperf_get_status(client, &c->status);
	if (r < 0)
		return fail_with(&c->message, r, "%s", cgperf_error_message(client));

	/* There is always the root, for those who may see it. */
	if (c->reading->n_cgroups == 0)
		return fail_with(&c->message, EACCES,
				 "cgperfd shows this user no cgroup; join the group cgperf");
	return 0;
}

static void *thread_main(void *userdata)
{
	struct collector *c = userdata;

	c->result = ask_daemon(c);
	eventfd_write(c->finished_fd, 1);
	return NULL;
}

static void drop_results(struct collector *c)
{
	if (c->reading)
		cgperf_reading_free(TAKE_PTR(c->reading));
	if (c->status)
		cgperf_status_free(TAKE_PTR(c->status));
	free(TAKE_PTR(c->message));
}

static int on_finished(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct collector *c = userdata;
	eventfd_t count;

	if (eventfd_read(fd, &count) < 0)
		return 0;
	pthread_join(c->thread, NULL);

	/* Once per outage, not once per scrape. */
	if (c->result < 0 && !c->daemon_down)
		log_warning("%s", c->message ?: strerror(-c->result));
	else if (c->result >= 0 && c->daemon_down)
		log_info("cgperfd answers again");
	c->daemon_down = c->result < 0;

	if (c->daemon_down)
		drop_results(c);
	c->done(c->reading, c->status, c->userdata);
	drop_results(c);
	c->busy = false;
	return 0;
}

int collector_start(struct collector *c)
{
	int r;

	if (c->busy)
		return -EBUSY;

	r = pthread_create(&c->thread, NULL, thread_main, c);
	c->busy = r == 0;
	return -r;
}

int collector_new(sd_event *loop, const char *socket_path, uint64_t timeout_ns,
		  collector_done_fn *done, void *userdata, struct collector **ret)
{
	_cleanup_(collector_freep) struct collector *c = malloc(sizeof(*c));
	int r;

	if (!c)
		return -ENOMEM;
	*c = (struct collector){
		.socket_path = socket_path,
		.timeout_ns = timeout_ns,
		.done = done,
		.userdata = userdata,
		.finished_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
	};
	if (c->finished_fd < 0)
		return -errno;

	r = sd_event_add_io(loop, &c->source, c->finished_fd, EPOLLIN, on_finished, c);
	if (r < 0)
		return r;

	*ret = TAKE_PTR(c);
	return 0;
}

void collector_free(struct collector *c)
{
	c->source = sd_event_source_disable_unref(c->source);

	/* The process is ending, and need not wait for a daemon that hangs. */
	if (c->busy && pthread_tryjoin_np(c->thread, NULL) != 0) {
		pthread_detach(c->thread);
		return;
	}

	drop_results(c);
	closep(&c->finished_fd);
	free(c);
}
