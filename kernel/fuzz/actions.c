/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* The random actions of cgperf-fuzz on events, tasks and cgroups. */

#include "kernel/fuzz/actions.h"

#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>

#define STEPS_PER_SCENE 150
#define RECENT 40

static struct model model;
static unsigned short random_state[3];

/*
 * Some faults need a CPU's first or last event, others a full PMU. So the test goes through
 * scenes, each of which starts with no events and has its own mix. Shares are in percent.
 */
static struct {
	unsigned events, hardware, pinned, cgroups;
} scene;

static struct {
	char lines[RECENT][128];
	uint64_t n;
	bool verbose;
} journal;

static unsigned below(unsigned n)
{
	return (unsigned)nrand48(random_state) % n;
}

static bool chance(unsigned percent)
{
	return below(100) < percent;
}

#define PICK(...)                                                  \
	({                                                         \
		static const unsigned choices[] = { __VA_ARGS__ }; \
		choices[below(ARRAY_SIZE(choices))];               \
	})

static _printf_(1, 2) void note(const char *format, ...)
{
	char *line = journal.lines[journal.n++ % RECENT];
	va_list ap;

	va_start(ap, format);
	vsnprintf(line, sizeof(journal.lines[0]), format, ap);
	va_end(ap);
	if (journal.verbose)
		puts(line);
}

void actions_print_recent(void)
{
	for (uint64_t i = journal.n - MIN(journal.n, RECENT); i < journal.n && !journal.verbose;
	     i++)
		puts(journal.lines[i % RECENT]);
}

static int number(const struct event *event)
{
	return (int)(event - model.events);
}

static const char *describe(const struct event *event)
{
	static char text[96];
	char owner[16] = "all";

	if (event->cgroup)
		snprintf(owner, sizeof(owner), "%s", event->cgroup->path);
	else if (event->task)
		snprintf(owner, sizeof(owner), "task %d", (int)(event->task - model.tasks));

	snprintf(text, sizeof(text), "event %d (%s of %s, CPU %d, leader %d%s%s%s)", number(event),
		 event->flags & EVENT_CYCLES ? "cycles" : "cpu-clock", owner, event->target.cpu,
		 number(event->leader), event->flags & EVENT_PINNED ? ", pinned" : "",
		 event->flags & EVENT_INHERIT ? ", inherited" : "", event->enabled ? "" : ", off");
	return text;
}

static int any_cpu(void)
{
	return model.cpus[below(model.n_cpus)];
}

static void choose_target(struct event *event)
{
	struct task *task = &model.tasks[chance(50) ? SELF : below(N_WORKERS)];

	if (chance(scene.cgroups)) {
		event->cgroup = &model.cgroups[below(N_CGROUPS)];
		event->target = on_cgroup(event->cgroup->fd);
		event->target.cpu = any_cpu();
	} else if (task->pid && chance(60)) {
		event->task = task;
		event->target = on_task_and_cpu(task->pid, chance(25) ? any_cpu() : -1);
		if (task == &model.tasks[SELF] && chance(25))
			event->flags |= EVENT_INHERIT;
	} else {
		event->target = on_cpu();
		event->target.cpu = any_cpu();
	}

	if (chance(scene.hardware))
		event->flags |= EVENT_CYCLES;
	if (chance(scene.pinned))
		event->flags |= EVENT_PINNED;
}

/* The kernel regroups orphans at a time of its own choosing, so they take no siblings. */
static bool can_lead(const struct event *event)
{
	unsigned members = 0;

	for (size_t i = 0; i < N_EVENTS; i++)
		members += model.events[i].fd >= 0 && model.events[i].leader == event;
	return event->fd >= 0 && event->leader == event && !event->orphan && members < 3 &&
	       !(event->flags & EVENT_INHERIT) &&
	       (!event->task || event->task->pid == event->target.pid);
}

static void open_event(struct event *event)
{
	struct event *leader = &model.events[below(scene.events)];

	*event = (struct event){ .fd = -1, .leader = event, .enabled = chance(60) };
	if (chance(40) && can_lead(leader)) {
		event->leader = leader;
		event->target = leader->target;
		event->cgroup = leader->cgroup;
		event->task = leader->task;
		event->flags = chance(70) ? leader->flags & EVENT_CYCLES : 0;
	} else {
		choose_target(event);
	}

	note("open %s", describe(event));
	event->fd = event_open_sibling(event->target,
				       event->flags | (event->enabled ? 0 : EVENT_DISABLED),
				       event->leader->fd);
	if (!(event->flags & EVENT_INHERIT))
		shadow_set(number(event), event->fd);
}

static void close_event(struct event *event)
{
	note("close event %d", number(event));
	shadow_set(number(event), -1);
	closep(&event->fd);

	for (struct event *sibling = model.events; sibling < model.events + N_EVENTS; sibling++)
		if (sibling->fd >= 0 && sibling->leader == event) {
			sibling->leader = sibling;
			sibling->orphan = true;
		}
}

static void toggle_event(struct event *event)
{
	event->enabled = !event->enabled;
	note("%s event %d", event->enabled ? "enable" : "disable", number(event));
	(event->enabled ? event_enable : event_disable)(event->fd);
}

static _Noreturn void work(int cpu)
{
	/* Its copies of the descriptors would keep events alive. */
	for (size_t i = 0; i < N_EVENTS; i++)
		closep(&model.events[i].fd);
	lab_move_to_cpu(cpu);

	for (;;) {
		spin(below(1000) * NSEC_PER_USEC);
		if (chance(30))
			sched_yield();
		else
			usleep(below(8000));
	}
}

static void start_or_end_worker(struct task *task)
{
	if (task->pid) {
		note("end task %d", (int)(task - model.tasks));
		kill(task->pid, SIGKILL);
		lab_wait(task->pid);
		task->pid = 0;
		task->cgroup->haunted_until = wall_ns() + NSEC_PER_SEC;
	} else {
		int cpu = any_cpu();

		note("start task %d on CPU %d", (int)(task - model.tasks), cpu);
		task->cgroup = model.tasks[SELF].cgroup;
		task->pid = lab_fork();
		if (task->pid == 0)
			work(cpu);
	}
}

static void move_task(struct task *task)
{
	struct cgroup *cgroup = &model.cgroups[below(N_CGROUPS)];

	if (!task->pid)
		return;
	note("move task %d to %s", (int)(task - model.tasks), cgroup->path);
	cgroup_move(cgroup->fd, task->pid);
	task->cgroup = cgroup;
}

static void pass_time(void)
{
	unsigned us = PICK(100, 1000, 5000, 15000);
	bool busy = chance(50);

	note("%s for %u us", busy ? "spin" : "sleep", us);
	if (busy)
		spin(us * NSEC_PER_USEC);
	else
		usleep(us);
}

static void change_scene(void)
{
	for (struct event *event = model.events; event < model.events + N_EVENTS; event++)
		if (event->fd >= 0)
			close_event(event);

	scene.events = PICK(2, 3, 6, 24, N_EVENTS, N_EVENTS);
	scene.hardware = lab_has_pmu() ? PICK(0, 50, 90, 90) : 0;
	scene.pinned = PICK(0, 10, 30, 90);
	scene.cgroups = PICK(10, 50, 50, 90);
	note("scene: up to %u events, %u%% hardware, %u%% pinned, %u%% of cgroups", scene.events,
	     scene.hardware, scene.pinned, scene.cgroups);
}

static bool check_some(void)
{
	/* Reading brings times up to date, which can hide a fault, so leave some unread. */
	for (struct event *event = model.events; event < model.events + N_EVENTS; event++) {
		if (event->fd < 0 || !chance(scene.events > 6 ? 15 : 50))
			continue;
		note("check event %d from CPU %d", number(event), lab_cpu());
		if (!model_check(&model, event)) {
			observe("%s", describe(event));
			return false;
		}
	}
	return true;
}

bool actions_step(void)
{
	static uint64_t steps;
	uint64_t begun = wall_ns();
	struct event *event;
	unsigned dice;

	if (steps++ % STEPS_PER_SCENE == 0)
		change_scene();
	event = &model.events[below(scene.events)];
	dice = below(100);

	if (dice < 25)
		return check_some();

	if (dice < 75) {
		if (event->fd < 0)
			open_event(event);
		else if (chance(70))
			toggle_event(event);
		else
			close_event(event);
	} else if (dice < 85) {
		pass_time();
	} else if (dice < 92) {
		move_task(&model.tasks[chance(40) ? SELF : below(N_WORKERS)]);
	} else if (dice < 96) {
		start_or_end_worker(&model.tasks[below(N_WORKERS)]);
	} else {
		lab_move_to_cpu(any_cpu());
		note("go to CPU %d", lab_cpu());
	}
	model_settle(&model, begun);
	return true;
}

void actions_start(uint64_t seed, bool verbose)
{
	static const struct {
		const char *path;
		unsigned parent;
	} tree[N_CGROUPS] = {
		{ "/" }, { "/a", 0 }, { "/a/b", 1 }, { "/a/b/c", 2 }, { "/a/d", 1 }, { "/e", 0 },
	};

	journal.verbose = verbose;
	random_state[0] = (unsigned short)(seed >> 32);
	random_state[1] = (unsigned short)seed;
	random_state[2] = (unsigned short)(seed >> 16);

	model.cgroups[0] = (struct cgroup){ .path = tree[0].path, .fd = lab_cgroup() };
	for (size_t i = 1; i < N_CGROUPS; i++) {
		struct cgroup *parent = &model.cgroups[tree[i].parent];

		model.cgroups[i] = (struct cgroup){
			.path = tree[i].path,
			.parent = parent,
			.fd = cgroup_new(parent->fd, strrchr(tree[i].path, '/') + 1),
		};
	}
	for (size_t i = 0; i < N_EVENTS; i++)
		model.events[i].fd = -1;
	for (int cpu = lab_next_cpu(-1); cpu >= 0 && model.n_cpus < N_CPUS_MAX;
	     cpu = lab_next_cpu(cpu))
		model.cpus[model.n_cpus++] = cpu;

	model.tasks[SELF] = (struct task){ .pid = getpid(), .cgroup = &model.cgroups[0] };
	lab_move_to_cpu(model.cpus[0]);
	cgroup_enter(lab_cgroup());
}

const struct model *actions_model(void)
{
	return &model;
}
