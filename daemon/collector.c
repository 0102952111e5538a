/* SPDX-License-Identifier: MIT */

#include <sched.h>
#include <sys/epoll.h>
#include <utlist.h>

#include "common/log.h"
#include "daemon/collector.h"
#include "daemon/counter/lineage.h"
#include "daemon/event/parse.h"
#include "daemon/naming/namer.h"

#define CPU_DIRECTORY "/sys/devices/system/cpu"

/* The scaling interval. Removed cgroups expire, and failures are retried, at the same pace. */
#define TICK_USEC (NSEC_PER_SEC / NSEC_PER_USEC)

/*
 * A journal has one row for a cgroup however long it runs, so a flush that comes later costs no
 * more, and interrupts the CPUs less. This bounds what a query finds waiting.
 */
#define LAZY_FLUSH_NS (10 * NSEC_PER_SEC)

DEFINE_CLEANUP(struct collector *, collector_free)

static void commit(struct collector *c)
{
	state_commit(&c->state);
	notices_release(&c->notices);
}

/* Anything that flushes is left to on_chores(). */
static void take_notices(struct collector *c)
{
	unsigned long end = notices_end(&c->notices);
	const struct notice *notice;
	const char *name;

	while ((notice = notices_next(&c->notices, end, &name))) {
		if (notice->type == NOTICE_CGROUP_CREATED ||
		    notice->type == NOTICE_CGROUP_REMOVED) {
			tracker_notice(c->tracker, notice, name);
			continue;
		}
		c->want_flush |= notice->type == NOTICE_FLUSH_WANTED;
		c->user_moved_task |= notice->type == NOTICE_MOVED_BY_USER;
		(void)sd_event_source_set_enabled(c->chore_source, SD_EVENT_ONESHOT);
	}
}

void collector_update_tree(struct collector *c)
{
	uint64_t lost = hooks_lost_notices(c->hooks);

	take_notices(c);
	tracker_repair(c->tracker, lost);
	tracker_find_names(c->tracker);
	commit(c);
}

static void on_booked(const struct batch *batch, uint64_t account_id, const struct charge *charge)
{
	record_charged(batch->userdata, account_id, batch->cpu, charge);
}

/* Returns the kinds of loss that it met, each as a bit. */
static unsigned account_rows(struct collector *c, unsigned cpu, struct drain *drain)
{
	struct buffer *log = state_log(&c->state);
	struct batch batch = { cpu, now_ns(), log ? on_booked : NULL, log };
	struct sample samples[MAX_CPU_EVENTS];
	struct tree *tree = c->tracker->tree;
	struct charge charge;
	unsigned losses = 0;

	while (drain_next(drain, samples, &charge)) {
		struct account *account = tree_account_of(tree, charge.owner, charge.parent);

		/* Until the next scan an unknown owner may be a live cgroup. */
		if (charge.owner == OWNER_LOST)
			losses |= 1U << LOSS_JOURNAL_FULL;
		else if (account == &tree->lost ||
			 (c->tracker->want_scan && account->id != charge.owner))
			losses |= 1U << LOSS_UNKNOWN_CGROUP;

		if (charge.n_samples > 0 && batch_add(&batch, account, &charge) < 0)
			losses |= 1U << LOSS_OUT_OF_MEMORY;

		for (const struct sample *s = samples; s < samples + charge.n_samples; s++)
			c->saw_multiplexing |=
				s->multiplexed && s->tally.running_ns < s->tally.enabled_ns;
	}
	batch_roll_up(&batch);
	return losses;
}

/* A cgroup's notice is sent before anything can run in it, so the tree comes after the sealing. */
static void drain_cpus(struct collector *c)
{
	collector_update_tree(c);

	for (unsigned number = 0; number < c->n_cpus; number++) {
		struct drain *drain = c->cpus[number] ? cpu_begin_drain(c->cpus[number]) : NULL;
		unsigned losses;

		if (!drain)
			continue;

		losses = account_rows(c, number, drain) | cpu_losses(c->cpus[number]);
		for (enum loss loss = 0; loss < N_LOSSES; loss++)
			if (losses & 1U << loss)
				tree_note_loss(c->tracker->tree, loss, c->flushed_ns);

		state_note_drain(&c->state, number, drain->journal);
		commit(c);
		cpu_release(c->cpus[number]);

		/* One round can add much to the log. A broken log waits for the tick. */
		if (state_log(&c->state))
			state_compact(&c->state, c->tracker->tree, &c->counters);
	}
}

void collector_collect_uncore(struct collector *c, struct counter *counter)
{
	struct buffer *log = state_log(&c->state);

	if (uncore_collect(&counter->uncore)) {
		tree_note_loss(c->tracker->tree, LOSS_UNCORE, 0);
		state_keep_uncore(&c->state, &c->counters);
	}
	if (log)
		record_uncore(log, counter);
	commit(c);
}

int collector_collect(struct collector *c, bool with_idle)
{
	uint64_t start_ns = now_ns();
	int error = 0;

	CPUSET_FOREACH(number, &c->counting)
		error = cpu_seal(c->cpus[number], with_idle) ?: error;
	drain_cpus(c);

	c->flushed_ns = start_ns;
	tree_settle(c->tracker->tree, start_ns);
	return error;
}

static int sync_cpus(struct collector *c, bool all)
{
	int error = 0;

	c->counting = (struct cpuset){ 0 };

	for (unsigned number = 0; number < c->n_cpus; number++) {
		struct cpu *cpu = c->cpus[number];

		if (!cpu)
			continue;

		if (cpuset_has(&c->excluded, number))
			cpu_stop(cpu);
		else if (all || cpu_needs_sync(cpu))
			error = cpu_sync(cpu, &c->counters) ?: error;

		if (cpu_is_counting(cpu)) {
			cpuset_add(&c->counting, number);
			cpuset_add(&c->ever_counted, number);
		}
	}
	drain_cpus(c);
	return error;
}

static void remap(struct collector *c, const struct slot_map *map)
{
	struct buffer *log = state_log(&c->state);

	if (log) {
		record_counters(log, &c->counters);
		record_remapped(log, map);
	}
	if (tree_remap(c->tracker->tree, map) < 0)
		tree_note_loss(c->tracker->tree, LOSS_OUT_OF_MEMORY, 0);
	commit(c);

	for (unsigned number = 0; number < c->n_cpus; number++)
		if (c->cpus[number])
			cpu_forget_slots(c->cpus[number], map);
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

/*
 * The log learns of new counters last. If the daemon dies before that, the next one empties every
 * slot that the log does not name.
 */
static int apply_counters(struct collector *c)
{
	struct slot_map map;
	int r;

	counters_regroup(&c->counters);
	lineage_pass_slots(&c->counters);
	r = sync_cpus(c, true);
	lineage_finish(&c->counters, &c->configured, &map);
	remap(c, &map);
	state_keep_uncore(&c->state, &c->counters);

	/* Only a flush can tell whether the new events fit on the PMU. */
	c->eager_until_ns = now_ns() + LAZY_FLUSH_NS;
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

	take_notices(c);
	commit(c);
	return 0;
}

static int on_chores(sd_event_source *source, void *userdata)
{
	struct collector *c = userdata;

	follow_hotplug(c);
	if (c->want_flush) {
		c->want_flush = c->user_moved_task = false;
		(void)collector_collect(c, false);
	} else if (c->user_moved_task && budget_has_time(&c->move_flushes)) {
		uint64_t start_ns = cpu_time_ns();

		c->user_moved_task = false;
		(void)collector_collect(c, false);
		budget_pay(&c->move_flushes, start_ns);
	}
	return 0;
}

/* Scaling needs short intervals, and a removed cgroup needs its last counts before it expires. */
static bool flush_is_due(struct collector *c)
{
	uint64_t now = now_ns();

	if (c->saw_multiplexing)
		c->eager_until_ns = now + LAZY_FLUSH_NS;
	c->saw_multiplexing = false;

	return now < c->eager_until_ns || now - c->flushed_ns >= LAZY_FLUSH_NS ||
	       c->tracker->tree->first_unsettled || c->user_moved_task;
}

static int on_tick(sd_event_source *source, uint64_t usec, void *userdata)
{
	struct collector *c = userdata;
	struct counter *counter;

	follow_hotplug(c);
	collector_update_tree(c);
	if (flush_is_due(c)) {
		c->user_moved_task = false;
		(void)collector_collect(c, false);
	}

	DL_FOREACH(c->counters.list, counter)
		collector_collect_uncore(c, counter);

	tracker_tick(c->tracker);
	state_commit(&c->state);
	state_compact(&c->state, c->tracker->tree, &c->counters);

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
	if (r >= 0)
		r = lineage_trace(&c->counters, &fresh);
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
		if (r == -E2BIG)
			return log_error_errno(r,
					       "with the clients' events that makes more than %u; "
					       "configure fewer",
					       MAX_EVENTS);
		return log_error_errno(r, "cannot open the configured events: %m");
	}

	c->default_events = config->default_events;
	c->excluded = config->excluded_cpus;
	tracker_configure(c->tracker, config);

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

static int list_cpus(struct collector *c, const struct cpuset *excluded, struct cpuset *possible)
{
	struct cpuset online = { 0 };
	int r = cpuset_read(possible, CPU_DIRECTORY "/possible");

	if (r >= 0)
		r = cpuset_read(&online, CPU_DIRECTORY "/online");
	if (r < 0)
		return log_error_errno(r, "cannot list the CPUs: %m; mount sysfs on /sys");

	CPUSET_FOREACH(number, possible)
		if (GROW_ZEROED(c->cpus, c->n_cpus, (size_t)number + 1) < 0)
			return log_oom();

	/* Until the first sync this is where events are tried. */
	CPUSET_FOREACH(number, &online)
		if (!cpuset_has(excluded, number))
			cpuset_add(&c->counting, number);
	if (cpuset_next(&c->counting, 0) == MAX_CPUS)
		return log_error_errno(EINVAL, "ExcludeCPUs= leaves no online CPU to count on");
	return 0;
}

/* Gives the tree that an earlier daemon left, or else an empty one. */
static int restore(struct collector *c, struct store *store, struct tree **ret)
{
	_cleanup_(tree_freep) struct tree *tree = NULL;
	int r;

	if (state_init(&c->state, c->n_cpus) < 0 || tree_new(&tree) < 0)
		return log_oom();

	r = state_restore(&c->state, store, tree, &c->counters);
	if (r >= 0) {
		c->resumed = r > 0;
		*ret = TAKE_PTR(tree);
		return 0;
	}

	counters_clear(&c->counters);
	state_clear(&c->state);
	if (state_init(&c->state, c->n_cpus) < 0 || tree_new(ret) < 0)
		return log_oom();
	tree_note_loss(*ret, LOSS_SAVED_STATE, 0);
	return 0;
}

static int add_cpus(struct collector *c, const struct cpuset *possible)
{
	struct slot_map map;

	CPUSET_FOREACH(number, possible) {
		const struct journal *j = hooks_journal(c->hooks, number);

		if (cpu_new(c->hooks, number, &c->cpus[number]) < 0)
			return log_oom();
		if (!c->resumed)
			continue;

		if (j->n_seals > 0)
			cpuset_add(&c->ever_counted, number);
		if (cpu_resume(c->cpus[number], state_has_drain(&c->state, number, j)) < 0)
			return log_oom();
	}

	/* The totals of the earlier daemon's clients end here. */
	lineage_keep_slots(&c->counters, &map);
	remap(c, &map);
	drain_cpus(c);
	return 0;
}

static int add_sources(struct collector *c, sd_event *loop)
{
	int fd = hooks_maps(c->hooks).fds[HOOK_MAP_NOTICES], r = notices_open(&c->notices, fd);

	if (r >= 0)
		r = sd_event_add_io(loop, &c->notice_source, fd, EPOLLIN, on_notices_ready, c);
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
		  struct store *store, struct collector **ret)
{
	_cleanup_(collector_freep) struct collector *c = calloc(1, sizeof(*c));
	struct cpuset possible = { 0 };
	struct tree *tree = NULL;
	int r;

	if (!c)
		return log_oom();
	c->counters = (struct counters){ .pmus = pmus, .cpus = &c->counting };

	r = list_cpus(c, &config->excluded_cpus, &possible);
	if (r >= 0)
		r = restore(c, store, &tree);
	if (r >= 0)
		r = tracker_new(loop, config, tree, &c->state, &c->tracker);
	if (r >= 0)
		r = hooks_new((unsigned)c->n_cpus, c->resumed ? &c->state.maps : NULL, &c->hooks);
	if (r >= 0)
		r = add_sources(c, loop);
	if (r < 0)
		return r;

	/* The first scan comes after the hooks, so that no cgroup falls between the two. */
	state_hand_over(&c->state, store, c->hooks, c->tracker->tree, &c->counters);
	collector_update_tree(c);

	c->has_pmu = machine_has_pmu(c);
	r = add_cpus(c, &possible);
	if (r >= 0)
		r = collector_configure(c, config);
	if (r < 0)
		return r;
	if (cpuset_next(&c->counting, 0) == MAX_CPUS)
		return log_error_errno(EIO, "cannot count on any CPU");

	/* Without this the first scrape would begin series that have no names. */
	namer_settle(c->tracker->namer, NSEC_PER_SEC);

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
	notices_close(&c->notices);
	hooks_free(c->hooks);

	subscription_clear(&c->configured);
	counters_clear(&c->counters);
	tracker_free(c->tracker);
	state_clear(&c->state);
	free(c);
}
