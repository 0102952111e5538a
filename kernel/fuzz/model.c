/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Tracks how long each event can have been enabled, and checks the kernel's times against that. */

#include "kernel/fuzz/model.h"

#include <inttypes.h>

static bool contains(const struct cgroup *ancestor, const struct cgroup *cgroup)
{
	while (cgroup && cgroup != ancestor)
		cgroup = cgroup->parent;
	return cgroup;
}

static bool is_populated(const struct model *model, const struct cgroup *cgroup, uint64_t now)
{
	for (size_t i = 0; i < ARRAY_SIZE(model->tasks); i++)
		if (model->tasks[i].pid && contains(cgroup, model->tasks[i].cgroup))
			return true;
	for (size_t i = 0; i < N_CGROUPS; i++)
		if (model->cgroups[i].haunted_until > now && contains(cgroup, &model->cgroups[i]))
			return true;
	return false;
}

static bool may_advance(const struct model *model, const struct event *event, uint64_t now)
{
	if (!event->enabled || !event->leader->enabled)
		return false;
	if (event->cgroup)
		return is_populated(model, event->cgroup, now);
	return !event->task || event->task->pid == event->target.pid;
}

void model_settle(struct model *model, uint64_t begun)
{
	uint64_t now = wall_ns();

	for (struct event *event = model->events; event < model->events + N_EVENTS; event++) {
		if (event->fd < 0)
			continue;
		if (may_advance(model, event, now)) {
			event->allowed_since = event->allowed_since ?: begun;
		} else if (event->allowed_since) {
			event->allowance += now - event->allowed_since;
			event->allowed_since = 0;
		}
	}
}

static uint64_t allowance(const struct event *event)
{
	return event->allowance + (event->allowed_since ? wall_ns() - event->allowed_since : 0);
}

/* Whether BPF can read it from here. */
static bool is_local(const struct model *model, const struct event *event)
{
	if (event->task)
		return event->task == &model->tasks[SELF] && !(event->flags & EVENT_INHERIT);
	return event->target.cpu == lab_cpu();
}

/* Whether it watches the very code that reads it. A pinned group may have been put in error. */
static bool must_advance(const struct model *model, const struct event *event)
{
	return is_local(model, event) && event->enabled && event->leader->enabled &&
	       !event->orphan && !(event->leader->flags & EVENT_PINNED) &&
	       (!event->cgroup || contains(event->cgroup, model->tasks[SELF].cgroup));
}

/* From another CPU, read() gives an inactive cgroup event's time as of the last tick or switch. */
static bool reads_fresh(const struct model *model, const struct event *event)
{
	return !event->cgroup || is_local(model, event);
}

static bool holds(bool condition, const char *otherwise, struct perf_value a, struct perf_value b)
{
	if (!condition)
		observe("%s: enabled %" PRIu64 " then %" PRIu64 ", running %" PRIu64
			" then %" PRIu64,
			otherwise, a.enabled, b.enabled, a.running, b.running);
	return condition;
}

static bool in_order(const char *otherwise, struct perf_value a, struct perf_value b)
{
	return holds(a.enabled <= b.enabled && a.running <= b.running && a.count <= b.count,
		     otherwise, a, b) &&
	       holds(b.running <= b.enabled, "running exceeds enabled", a, b);
}

static bool within_allowance(const struct model *model, const struct event *event, uint64_t enabled)
{
	uint64_t gained = enabled - event->base_enabled;
	uint64_t allowed = allowance(event) - event->base_allowance;

	/* An inherited event adds up the times of tasks that run side by side. */
	if (event->flags & EVENT_INHERIT)
		allowed *= model->n_cpus;
	if (gained <= (allowed ? wall_limit(allowed) : 0))
		return true;

	observe("enabled grew by %" PRIu64 " ns, but can have run for only %" PRIu64, gained,
		allowed);
	return false;
}

static int read_settled(const struct event *event, struct perf_value *ret)
{
	int r = event_try_read(event->fd, ret);

	/* read() loads the two times without a lock, so an update can come between them. */
	if (r >= 0 && ret->running > ret->enabled)
		r = event_try_read(event->fd, ret);
	return r;
}

static bool check_read(struct model *model, struct event *event)
{
	uint64_t allowance_before = allowance(event);
	struct perf_value now;

	if (read_settled(event, &now) < 0)
		return true;

	if (!in_order("read() went backwards", event->last_read, now) ||
	    !within_allowance(model, event, now.enabled))
		return false;
	if (reads_fresh(model, event)) {
		if (!in_order("read() is behind BPF", event->last_shadow, now))
			return false;
		event->base_enabled = now.enabled;
		event->base_allowance = allowance_before;
	}

	model->seen.reads++;
	model->seen.multiplexed += (event->flags & EVENT_CYCLES) && now.running < now.enabled;
	event->last_read = now;
	return true;
}

static bool check_shadow(struct model *model, struct event *event)
{
	struct perf_value now;

	if (!is_local(model, event) || shadow_try_read(event - model->events, &now) < 0)
		return true;

	if (!in_order("BPF went backwards", event->last_shadow, now) ||
	    !in_order("BPF is behind read()", event->last_read, now) ||
	    !within_allowance(model, event, now.enabled))
		return false;

	model->seen.compared++;
	event->last_shadow = now;
	return true;
}

bool model_check(struct model *model, struct event *event)
{
	const struct perf_value *latest =
		shadow_available() ? &event->last_shadow : &event->last_read;
	struct perf_value first;
	bool ran_throughout;

	if (!check_shadow(model, event) || !check_read(model, event))
		return false;
	if (!must_advance(model, event))
		return check_shadow(model, event);

	first = event->last_read;
	spin(NSEC_PER_USEC);
	if (!(shadow_available() ? check_shadow(model, event) : check_read(model, event)))
		return false;

	ran_throughout = latest->running - first.running == latest->enabled - first.enabled;
	return holds(latest->enabled > first.enabled, "enabled stands still", first, *latest) &&
	       holds(!ran_throughout || latest->count > first.count, "it runs but does not count",
		     first, *latest);
}
