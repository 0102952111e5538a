/* SPDX-License-Identifier: MIT */

#include <malloc.h>
#include <sched.h>
#include <sys/epoll.h>
#include <utlist.h>

#include "common/log.h"
#include "daemon/cgroup/cgroupfs.h"
#include "daemon/collector.h"
#include "daemon/container/identity.h"
#include "daemon/event/parse.h"

/* The scaling interval. Removed cgroups expire, and failures are retried, at the same pace. */
#define TICK_USEC (NSEC_PER_SEC / NSEC_PER_USEC)

/* An exiting task can still run for a moment after its cgroup is gone. */
#define MIN_RETENTION_NS NSEC_PER_SEC

DEFINE_CLEANUP(struct collector *, collector_free)

static int on_cgroup_added(struct cgroup *cgroup, void *userdata)
{
	struct collector *c = userdata;

	return identity_new(c->namer, cgroup->parent ? cgroup->parent->identity : NULL, cgroup->id,
			    cgroup->path, &cgroup->identity);
}

static void on_cgroup_removed(struct cgroup *cgroup)
{
	identity_set_removed(cgroup->identity);
}

static void on_cgroup_forgotten(struct cgroup *cgroup)
{
	identity_free(cgroup->identity);
}

/* This can run in the middle of a drain, so anything that flushes is left to on_chores(). */
static void on_notice(const struct notice *notice, const char *name, void *userdata)
{
	struct collector *c = userdata;
	struct cgroup *cgroup;

	switch (notice->type) {
	case NOTICE_CGROUP_CREATED:
		cgroup = tree_find(c->tree, notice->parent);
		if (!cgroup || !name ||
		    tree_add(c->tree, cgroup, notice->id, name, now_ns(), NULL) == -ENOMEM)
			c->want_scan = true;
		break;
	case NOTICE_CGROUP_REMOVED:
		cgroup = tree_find(c->tree, notice->id);
		if (cgroup)
			tree_remove(c->tree, cgroup, now_ns());
		break;
	default:
		c->want_flush |= notice->type == NOTICE_FLUSH_WANTED;
		(void)sd_event_source_set_enabled(c->chore_source, SD_EVENT_ONESHOT);
	}
}

void collector_update_tree(struct collector *c)
{
	uint64_t lost = hooks_lost_notices(c->hooks);
	int r;

	hooks_take_notices(c->hooks);
	if (!c->want_scan && lost == c->lost_notices)
		return;

	c->lost_notices = lost;
	c->n_rescans++;
	r = cgroupfs_scan(c->cgroup_fd, c->tree);
	if (r < 0)
		log_warning_errno(r, "cannot scan %s: %m", c->cgroup_root);
	c->want_scan = r < 0;
}

static void on_charge(struct charge *charge, void *userdata)
{
	struct collector *c = userdata;

	/* The notice of a cgroup is sent before anything can run in it. */
	if (charge->owner != OWNER_IDLE && !tree_find(c->tree, charge->owner))
		hooks_take_notices(c->hooks);

	if (tree_charge(c->tree, charge) < 0)
		log_warning("out of memory, so some counts of CPU %u are dropped", charge->cpu);
}

int collector_collect(struct collector *c, bool with_idle)
{
	uint64_t start_ns;
	int error = 0;

	collector_update_tree(c);
	start_ns = now_ns();

	CPUSET_FOREACH(number, &c->counting) {
		int r = cpu_collect(c->cpus[number], with_idle);

		if (r < 0)
			error = r;
	}
	tree_settle(c->tree, start_ns);
	return error;
}

static int sync_cpus(struct collector *c, bool all)
{
	int error = 0;

	collector_update_tree(c);
	c->counting = (struct cpuset){ 0 };

	for (unsigned number = 0; number < c->n_cpus; number++) {
		struct cpu *cpu = c->cpus[number];
		int r = 0;

		if (!cpu)
			continue;

		if (cpuset_has(&c->excluded, number))
			cpu_stop(cpu);
		else if (all || cpu_needs_sync(cpu))
			r = cpu_sync(cpu, &c->counters);
		if (r < 0)
			error = r;

		if (cpu_is_counting(cpu)) {
			cpuset_add(&c->counting, number);
			cpuset_add(&c->ever_counted, number);
		}
	}
	return error;
}

static void follow_hotplug(struct collector *c)
{
	for (unsigned number = 0; number < c->n_cpus; number++) {
		int r;

		if (!c->cpus[number] || cpuset_has(&c->excluded, number) ||
		    !cpu_needs_sync(c->cpus[number]))
			continue;

		(void)pmu_registry_refresh(c->counters.pmus);
		r = sync_cpus(c, false);
		if (r < 0)
			log_warning_errno(r, "cannot open every event on every CPU: %m");
		return;
	}
}

static int apply_counters(struct collector *c)
{
	struct counter *counter, *next;
	int r;

	counters_regroup(&c->counters);
	r = sync_cpus(c, true);

	DL_FOREACH_SAFE(c->counters.list, counter, next) {
		counter->started = true;
		if (counter->users == 0) {
			tree_reset_slot(c->tree, counter->slot);
			counters_delete(&c->counters, counter);
		}
	}
	return r;
}

int collector_sync(struct collector *c)
{
	const struct counter *counter;

	DL_FOREACH(c->counters.list, counter)
		if (counter->users == 0 || !counter->started)
			return apply_counters(c);
	return 0;
}

int collector_subscribe(struct collector *c, struct subscription *s, const struct event_list *list,
			const struct event_spec **ret_clash)
{
	size_t n_before = s->n_items;
	int r = subscription_add(s, &c->counters, list, ret_clash);

	if (r >= 0 && counters_in_use(&c->counters) > MAX_EVENTS)
		r = -E2BIG;
	if (r >= 0)
		r = collector_sync(c);
	if (r < 0) {
		subscription_truncate(s, n_before);
		(void)collector_sync(c);
	}
	return r;
}

static int on_notices_ready(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
	struct collector *c = userdata;

	hooks_take_notices(c->hooks);
	return 0;
}

static int on_chores(sd_event_source *source, void *userdata)
{
	struct collector *c = userdata;

	follow_hotplug(c);
	if (c->want_flush) {
		c->want_flush = false;
		(void)collector_collect(c, false);
	}
	return 0;
}

static int on_tick(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct collector *c = userdata;
	struct counter *counter;
	uint64_t now;

	follow_hotplug(c);
	(void)collector_collect(c, false);

	DL_FOREACH(c->counters.list, counter) {
		uncore_collect(&counter->uncore);
		uncore_close_interval(&counter->uncore);
	}

	now = now_ns();
	if (tree_tick(c->tree, now - MIN(now, c->retention_ns)) > 0)
		malloc_trim(0);

	(void)sd_event_source_set_time_relative(source, TICK_USEC);
	return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static int replace_configured(struct collector *c, const struct event_list *events)
{
	_cleanup_(subscription_clear) struct subscription fresh = { 0 };
	struct subscription old = c->configured;
	const struct event_spec *clash;
	int r;

	/* The events that stay never lose their last user, and so keep their totals. */
	r = subscription_add(&fresh, &c->counters, events, &clash);
	if (r >= 0 && counters_in_use(&c->counters) - subscription_count_sole(&old) > MAX_EVENTS)
		r = -E2BIG;
	if (r < 0)
		return r;

	c->configured = fresh;
	fresh = old;
	return 0;
}

int collector_configure(struct collector *c, const struct config *config)
{
	int r = replace_configured(c, &config->events);

	if (r < 0) {
		(void)collector_sync(c);
		if (r == -E2BIG)
			return log_error_errno(r,
					       "with the clients' events that makes more than %u; "
					       "configure fewer",
					       MAX_EVENTS);
		return log_error_errno(r, "cannot open the configured events: %m");
	}

	c->default_events = config->default_events;
	c->excluded = config->excluded_cpus;
	c->retention_ns = MAX(config->retention_ns, MIN_RETENTION_NS);
	if (namer_set_roots(c->namer, &config->containers) < 0)
		log_warning("out of memory, so [Containers] stays as it was");

	r = apply_counters(c);
	if (r < 0)
		log_warning_errno(r, "cannot open every event on every CPU: %m");
	return 0;
}

int collector_check_privileges(void)
{
	const struct perf_event_attr *attr = &perf_cpu_clock;
	int r = perf_try_group(&attr, 1, (unsigned)MAX(sched_getcpu(), 0));

	if (r == -EACCES || r == -EPERM)
		return log_error_errno(r,
				       "not permitted to open CPU-wide perf events; run as root, "
				       "or with CAP_BPF and CAP_PERFMON (CAP_SYS_ADMIN where "
				       "perf_event_paranoid is 3)");
	if (r < 0)
		return log_error_errno(r, "cannot open a perf event: %m; the kernel needs "
					  "CONFIG_PERF_EVENTS=y");
	return 0;
}

static bool machine_has_pmu(struct collector *c)
{
	_cleanup_(event_list_clear) struct event_list list = { 0 };
	struct event_error error = { 0 };
	int r = event_list_parse(&list, c->counters.pmus, "cycles", &error);

	free(error.message);
	return r >= 0 && perf_try_event(&list.specs[0], &c->counting) >= 0;
}

static int add_cpus(struct collector *c)
{
	const struct sink sink = { .charge = on_charge, .userdata = c };
	struct cpuset possible = { 0 };
	int r = cpuset_read(&possible, "/sys/devices/system/cpu/possible");

	if (r < 0)
		return log_error_errno(r, "cannot list the CPUs: %m; mount sysfs on /sys");

	CPUSET_FOREACH(number, &possible)
		if (GROW_ZEROED(c->cpus, c->n_cpus, (size_t)number + 1) < 0)
			return log_oom();

	r = hooks_new((unsigned)c->n_cpus, on_notice, c, &c->hooks);
	if (r < 0)
		return r;

	CPUSET_FOREACH(number, &possible)
		if (cpu_new(c->hooks, number, &sink, &c->cpus[number]) < 0)
			return log_oom();
	return 0;
}

static int add_sources(struct collector *c, sd_event *loop)
{
	int r = sd_event_add_io(loop, &c->notice_source, hooks_notice_fd(c->hooks), EPOLLIN,
				on_notices_ready, c);

	if (r >= 0)
		r = sd_event_add_defer(loop, &c->chore_source, on_chores, c);
	if (r >= 0)
		r = sd_event_source_set_priority(c->chore_source, SD_EVENT_PRIORITY_IMPORTANT);
	if (r >= 0)
		r = sd_event_add_time_relative(loop, &c->tick_source, CLOCK_MONOTONIC, TICK_USEC, 0,
					       on_tick, c);
	return r < 0 ? log_error_errno(r, "cannot set up the event loop: %m") : 0;
}

int collector_new(sd_event *loop, struct pmu_registry *pmus, const struct config *config,
		  struct collector **ret)
{
	_cleanup_(collector_freep) struct collector *c = calloc(1, sizeof(*c));
	struct tree_observer observer = { on_cgroup_added, on_cgroup_removed, on_cgroup_forgotten,
					  c };
	int r;

	if (!c)
		return log_oom();
	c->counters = (struct counters){ .pmus = pmus, .cpus = &c->counting };
	c->excluded = config->excluded_cpus;
	c->cgroup_fd = -1;

	c->cgroup_fd = cgroupfs_open(config->cgroup_root, &c->cgroup_root);
	if (c->cgroup_fd < 0)
		return c->cgroup_fd;

	r = namer_new(loop, c->cgroup_fd, &config->containers, &c->namer);
	if (r >= 0)
		r = tree_new(&observer, &c->tree);
	if (r < 0)
		return log_error_errno(r, "cannot set up the cgroup tree: %m");

	/* The hooks come before the scan, so that no cgroup falls between the two. */
	r = add_cpus(c);
	if (r >= 0)
		r = add_sources(c, loop);
	if (r < 0)
		return r;

	r = cgroupfs_scan(c->cgroup_fd, c->tree);
	if (r < 0)
		return log_error_errno(r, "cannot scan %s: %m", c->cgroup_root);

	r = sync_cpus(c, true);
	if (r < 0)
		return log_error_errno(r, "cannot start counting: %m");
	if (cpuset_next(&c->counting, 0) == MAX_CPUS)
		return log_error_errno(EINVAL, "ExcludeCPUs= leaves no online CPU to count on");

	c->has_pmu = machine_has_pmu(c);
	r = collector_configure(c, config);
	if (r < 0)
		return r;

	/* Without this the first scrape would begin series that have no names. */
	namer_settle(c->namer, NSEC_PER_SEC);

	*ret = TAKE_PTR(c);
	return 0;
}

void collector_free(struct collector *c)
{
	if (!c)
		return;

	sd_event_source_disable_unref(c->tick_source);
	sd_event_source_disable_unref(c->chore_source);
	sd_event_source_disable_unref(c->notice_source);

	for (size_t number = 0; number < c->n_cpus; number++)
		cpu_free(c->cpus[number]);
	free(c->cpus);
	hooks_free(c->hooks);

	subscription_clear(&c->configured);
	while (c->counters.list)
		counters_delete(&c->counters, c->counters.list);

	tree_free(c->tree);
	namer_free(c->namer);
	closep(&c->cgroup_fd);
	free(c->cgroup_root);
	free(c);
}
