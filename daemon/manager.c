/* SPDX-License-Identifier: MIT */

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "common/log.h"
#include "daemon/manager.h"
#include "daemon/varlink/listen.h"
#include "daemon/query/service.h"

struct manager {
	const struct config_source *source;
	struct pmu_registry *pmus;
	sd_event *loop;
	struct store store;
	struct listener listener;
	struct collector *collector;
	struct service *service;
};

static void manager_clear(struct manager *m)
{
	service_free(m->service);
	listener_close(&m->listener);
	collector_free(m->collector);
	store_clear(&m->store);
	sd_event_unref(m->loop);
}

static void announce(const struct collector *c)
{
	_cleanup_(buffer_clear) struct buffer line = { 0 };
	size_t n_counted = 0;

	buffer_puts(&line, "counting ");
	for (size_t i = 0; i < c->configured.n_items; i++) {
		const struct named_counter *item = &c->configured.items[i];

		if (item->counter->source != SOURCE_NONE)
			buffer_printf(&line, "%s%s", n_counted++ > 0 ? ", " : "", item->name);
		else if (!c->default_events || c->has_pmu)
			log_with(LOG_FIELDS(FIELD_EVENT(item->name)), LOG_WARNING, 0,
				 "not counting %s: %s", item->name,
				 item->counter->reason ?: "not supported");
	}
	buffer_puts(&line, n_counted > 0 ? " on CPUs " : "what clients ask for on CPUs ");
	cpuset_format(&c->counting, &line);
	if (!c->has_pmu)
		buffer_puts(&line, "; this machine has no PMU, so only software events count");

	if (!line.failed)
		log_info("%s", line.data);
}

static void reload(struct manager *m)
{
	_cleanup_(config_freep) struct config *config = NULL;
	_cleanup_free_ char *message = NULL;

	(void)pmu_registry_refresh(m->pmus);
	if (config_load(m->source, m->pmus, &config, &message) < 0) {
		log_error("%s; the old settings stay", message ?: "out of memory");
		return;
	}
	if (collector_configure(m->collector, config) < 0) {
		(void)collector_sync(m->collector);
		log_error("the old settings stay");
		return;
	}

	if (config->cgroup_root && !streq(config->cgroup_root, m->collector->tracker->root))
		log_warning("Root= takes effect at the next start");
	service_reload(m->service);
	log_info("reloaded the configuration");
	announce(m->collector);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *info, void *userdata)
{
	struct manager *m = userdata;

	if (info->ssi_signo != SIGHUP)
		return sd_event_exit(m->loop, 0);

	(void)sd_notify(false, "RELOADING=1");
	reload(m);
	(void)sd_notify(false, "READY=1");
	return 0;
}

/* Comes before any thread starts, so that they all inherit the mask. */
static int watch_signals(struct manager *m)
{
	static const int signals[] = { SIGTERM, SIGINT, SIGHUP };

	(void)signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		sigset_t set;
		int r;

		sigemptyset(&set);
		sigaddset(&set, signals[i]);
		sigprocmask(SIG_BLOCK, &set, NULL);
		r = sd_event_add_signal(m->loop, NULL, signals[i], on_signal, m);
		if (r < 0)
			return r;
	}
	return 0;
}

/* A descriptor per event and CPU soon passes the usual soft limit of 1,024. */
static void raise_descriptor_limit(void)
{
	static const rlim_t wanted = 1U << 19;
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	if (limit.rlim_max < wanted &&
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ wanted, wanted }) == 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	(void)setrlimit(RLIMIT_NOFILE, &limit);
}

static void keep_memory_small(void)
{
	/* Left alone, glibc raises this to the size of a large reply, and keeps twice as much. */
	(void)mallopt(M_MMAP_THRESHOLD, 128 << 10);

	/* One huge page is more than the whole heap of a small machine. */
	(void)prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

int manager_run(const struct config_source *source, struct pmu_registry *pmus,
		const struct config *config, const char *socket_path)
{
	_cleanup_(manager_clear) struct manager m = { .source = source, .pmus = pmus };
	int r;

	keep_memory_small();
	raise_descriptor_limit();
	r = store_open(&m.store);
	if (r < 0)
		return log_error_errno(r, "cannot take the descriptors that systemd passed: %m");

	r = sd_event_new(&m.loop);
	if (r >= 0)
		r = sd_event_set_watchdog(m.loop, true);
	if (r >= 0)
		r = watch_signals(&m);
	if (r < 0)
		return log_error_errno(r, "cannot set up the event loop: %m");

	/* Listening early lets a client that starts beside us wait, rather than fail. */
	r = collector_check_privileges();
	if (r >= 0)
		r = listener_open(&m.listener, store_claim_listener(&m.store), socket_path);
	if (r >= 0)
		r = collector_new(m.loop, pmus, config, &m.store, &m.collector);
	if (r < 0)
		return r;

	r = service_new(m.loop, m.listener.fd, m.collector, &m.service);
	if (r < 0)
		return log_error_errno(r, "cannot serve the socket: %m");

	if (m.collector->resumed)
		log_info("resumed from the saved state");
	announce(m.collector);
	(void)sd_notify(false, "READY=1");

	/* Loading the programs took more memory than counting will. */
	malloc_trim(0);

	r = sd_event_loop(m.loop);
	return r < 0 ? log_error_errno(r, "the event loop failed: %m") : 0;
}
