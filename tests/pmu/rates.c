// SPDX-License-Identifier: GPL-2.0-only

/*
 * How fast events count. A mix is a list of rates per microsecond, "[PMU/]CODE=RATE,...", in which
 * an entry without a PMU is for every core PMU. An event has the rate in the running task's mix, or
 * else the machine's, or else the model's, or else one that is derived from its code. Core events
 * stand still while the CPU is idle.
 */

#include <linux/sched/clock.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <trace/events/sched.h>

#include "testpmu.h"

#define MAX_MIXES 1024
#define MAX_RATE (U64_MAX / 1024)

/*
 * A process's mix is an index that is kept in this resource limit, which Linux does not use. It so
 * passes through fork and exec without a new field in the task.
 */
#define MIX_LIMIT RLIMIT_LOCKS

struct mix {
	const char *text;
	unsigned int n;
	struct {
		const struct testpmu *pmu;
		u64 code, rate;
	} entries[];
};

struct cpu_rates {
	raw_spinlock_t lock; /* another CPU of the package may read an uncore event */
	struct list_head tallies;
	const struct mix *mix; /* of the running task */
	bool idle;
};

/* Mixes are never changed or freed, so that readers need no lock. Writers have control.c's. */
static const struct mix *mixes[MAX_MIXES];
static const struct mix *machine_mix, *model_mix;
static DEFINE_PER_CPU(struct cpu_rates, cpu_rates);

static bool mix_find(const struct mix *mix, const struct testpmu *p, u64 code, u64 *rate)
{
	for (unsigned int i = 0; mix && i < mix->n; i++) {
		const struct testpmu *named = mix->entries[i].pmu;

		if (mix->entries[i].code == code &&
		    (named ? named == p : p->style != STYLE_UNCORE)) {
			*rate = mix->entries[i].rate;
			return true;
		}
	}
	return false;
}

/* Pmu.rate() in tools/pmu.py gives the same. */
static u64 rate_of(const struct tally *t, const struct cpu_rates *cpu)
{
	const struct perf_event_attr *attr = &t->event->attr;
	const struct testpmu *p = testpmu_of(t->event->pmu);
	bool core = p->style != STYLE_UNCORE;
	u64 rate;

	if ((core && cpu->idle) || (t->rule->flags & RULE_PEBS && !attr->precise_ip))
		return 0;
	if (!mix_find(core ? cpu->mix : NULL, p, t->code, &rate) &&
	    !mix_find(READ_ONCE(machine_mix), p, t->code, &rate) &&
	    !mix_find(READ_ONCE(model_mix), p, t->code, &rate))
		rate = p->base_rate + t->code % 997 * 389 % 997;

	/* A quarter of everything happens in the kernel. */
	return (attr->exclude_user ? 0 : rate - rate / 4) + (attr->exclude_kernel ? 0 : rate / 4);
}

/* The count wraps at 2^64, as a real one does. */
static void advance(struct tally *t, u64 now)
{
	u64 ns = now - t->since, thousandths;

	if ((s64)ns <= 0)
		return;
	thousandths = ns % 1000 * t->rate + t->carry;
	local64_add(ns / 1000 * t->rate + thousandths / 1000, &t->event->count);
	t->carry = thousandths % 1000;
	t->since = now;
}

void testpmu_tally_start(struct tally *t)
{
	struct cpu_rates *cpu = this_cpu_ptr(&cpu_rates);

	guard(raw_spinlock)(&cpu->lock);
	t->cpu = smp_processor_id();
	t->rate = rate_of(t, cpu);
	t->since = local_clock();
	list_add(&t->link, &cpu->tallies);
}

void testpmu_tally_update(struct tally *t)
{
	guard(raw_spinlock)(&per_cpu_ptr(&cpu_rates, t->cpu)->lock);
	advance(t, local_clock());
}

void testpmu_tally_stop(struct tally *t)
{
	guard(raw_spinlock)(&per_cpu_ptr(&cpu_rates, t->cpu)->lock);
	advance(t, local_clock());
	list_del(&t->link);
}

static const struct mix *mix_of(const struct task_struct *task)
{
	unsigned long index = task_rlimit(task, MIX_LIMIT);

	return index < MAX_MIXES ? READ_ONCE(mixes[index]) : NULL;
}

/* From now on, this CPU's events count at the task's rates. */
static void follow(const struct task_struct *task)
{
	struct cpu_rates *cpu = this_cpu_ptr(&cpu_rates);
	u64 now = local_clock();
	struct tally *t;

	guard(raw_spinlock)(&cpu->lock);
	cpu->mix = mix_of(task);
	cpu->idle = is_idle_task(task);
	list_for_each_entry(t, &cpu->tallies, link)
	{
		advance(t, now);
		t->rate = rate_of(t, cpu);
	}
}

static void follow_current(void *unused)
{
	follow(current);
}

static void on_switch(void *unused, bool preempt, struct task_struct *prev,
		      struct task_struct *next, unsigned int prev_state)
{
	const struct cpu_rates *cpu = this_cpu_ptr(&cpu_rates);

	if (cpu->mix != mix_of(next) || cpu->idle != is_idle_task(next))
		follow(next);
}

static const struct testpmu *find_pmu(const char *name)
{
	const struct testpmu *p;

	list_for_each_entry(p, &testpmu_list, link) if (strcmp(p->name, name) == 0) return p;
	return NULL;
}

static int parse_entry(struct mix *mix, char *text)
{
	typeof(mix->entries[0]) *entry = &mix->entries[mix->n++];
	char *code;

	if (strchr(text, '/')) {
		entry->pmu = find_pmu(strsep(&text, "/"));
		if (!entry->pmu)
			return -ENODEV;
	}
	code = strsep(&text, "=");
	if (!text || kstrtou64(code, 0, &entry->code) || kstrtou64(text, 0, &entry->rate))
		return -EINVAL;
	return entry->rate > MAX_RATE ? -ERANGE : 0;
}

/* Returns the index of the mix, which is added unless it is known. */
static int intern(char *text)
{
	struct mix *mix;
	int index, r = 0;

	for (index = 0; index < MAX_MIXES && mixes[index]; index++)
		if (strcmp(mixes[index]->text, text) == 0)
			return index;
	if (index == MAX_MIXES)
		return -ENOSPC;

	/* An entry and its comma take at least four characters. */
	mix = kzalloc(struct_size(mix, entries, strlen(text) / 4 + 1), GFP_KERNEL);
	if (!mix)
		return -ENOMEM;
	mix->text = kstrdup(text, GFP_KERNEL);
	if (!mix->text)
		r = -ENOMEM;
	while (r == 0 && text && *text)
		r = parse_entry(mix, strsep(&text, ","));
	if (r < 0) {
		kfree(mix->text);
		kfree(mix);
		return r;
	}
	smp_store_release(&mixes[index], mix);
	return index;
}

int testpmu_set_mix(enum mix_level level, char *text)
{
	int index = intern(text);

	if (index < 0)
		return index;
	if (level == MIX_TASK)
		WRITE_ONCE(current->signal->rlim[MIX_LIMIT].rlim_cur, index);
	else if (level == MIX_MACHINE)
		WRITE_ONCE(machine_mix, mixes[index]);
	else
		WRITE_ONCE(model_mix, mixes[index]);
	on_each_cpu(follow_current, NULL, true);
	return 0;
}

int testpmu_rates_start(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
	{
		raw_spin_lock_init(&per_cpu_ptr(&cpu_rates, cpu)->lock);
		INIT_LIST_HEAD(&per_cpu_ptr(&cpu_rates, cpu)->tallies);
	}
	return register_trace_sched_switch(on_switch, NULL);
}
