// SPDX-License-Identifier: GPL-2.0-only

/* What the perf core calls: which events open, with which errno, and which fit on the counters. */

#include <linux/sched/clock.h>
#include <linux/slab.h>

#include "testpmu.h"

/* Edge, any thread, invert and counter mask, which Intel's top-down events do not take. */
#define X86_FILTERS 0xffa40000

static struct tally *tally_of(struct perf_event *event)
{
	return event->pmu_private;
}

static struct bank *bank_of(struct pmu *pmu)
{
	return this_cpu_ptr(testpmu_of(pmu)->banks);
}

/* Gives out counters to the choosiest events first, and a fixed counter before a general one. */
static bool fits(struct perf_event *const *events, unsigned int n)
{
	u64 taken = 0, placed = 0;

	while (hweight64(placed) < n) {
		unsigned int next = 0, fewest = UINT_MAX;
		u64 free;

		for (unsigned int i = 0; i < n; i++) {
			unsigned int choices = hweight64(tally_of(events[i])->rule->counters);

			if (!(placed & BIT_ULL(i)) && choices < fewest) {
				fewest = choices;
				next = i;
			}
		}
		free = tally_of(events[next])->rule->counters & ~taken;
		if (!free)
			return false;
		taken |= BIT_ULL(free >> FIRST_FIXED ? __fls(free) : __ffs(free));
		placed |= BIT_ULL(next);
	}
	return true;
}

/* Both architectures overlook a disabled member. Arm also overlooks a disabled leader. */
static bool is_overlooked(struct testpmu *p, struct perf_event *member, struct perf_event *new)
{
	if (member->state > PERF_EVENT_STATE_OFF)
		return false;
	if (p->style == STYLE_ARM)
		return !member->attr.enable_on_exec;
	return member != new && member != new->group_leader;
}

struct trial {
	struct perf_event *events[MAX_ACTIVE];
	unsigned int n;
};

static bool trial_add(struct trial *trial, struct perf_event *member, struct perf_event *new)
{
	if (member->pmu != new->pmu)
		return is_software_event(member);
	if (is_overlooked(testpmu_of(new->pmu), member, new))
		return true;
	if (trial->n == MAX_ACTIVE)
		return false;
	trial->events[trial->n++] = member;
	return true;
}

/* Tries the group on an empty PMU, as real drivers do: the watchdog's counter is taken as free. */
static int validate_group(struct perf_event *event)
{
	struct perf_event *leader = event->group_leader, *sibling;
	struct trial trial = {};
	bool ok = trial_add(&trial, event, event);

	if (leader != event) {
		ok &= trial_add(&trial, leader, event);
		for_each_sibling_event(sibling, leader) ok &= trial_add(&trial, sibling, event);
	}
	return ok && fits(trial.events, trial.n) ? 0 : -EINVAL;
}

static bool generic_is_in_range(const struct perf_event_attr *attr)
{
	if (attr->type == PERF_TYPE_HARDWARE)
		return attr->config < PERF_COUNT_HW_MAX;
	return (attr->config & 0xff) < PERF_COUNT_HW_CACHE_MAX &&
	       (attr->config >> 8 & 0xff) < PERF_COUNT_HW_CACHE_OP_MAX &&
	       (attr->config >> 16 & 0xff) < PERF_COUNT_HW_CACHE_RESULT_MAX;
}

/* ENOENT makes the perf core ask the next PMU. */
static int find_code(struct testpmu *p, const struct perf_event_attr *attr, u64 *code)
{
	if (attr->type == p->pmu.type || (attr->type == PERF_TYPE_RAW && p->style == STYLE_ARM)) {
		*code = attr->config & p->code_mask;
		return 0;
	}
	if (p->style == STYLE_UNCORE ||
	    (attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE))
		return -ENOENT;
	if (!generic_is_in_range(attr))
		return -EINVAL;

	for (unsigned int i = 0; i < p->n_generic; i++)
		if (p->generic[i].type == attr->type && p->generic[i].config == attr->config) {
			*code = p->generic[i].code;
			return *code == U64_MAX ? -EINVAL : 0;
		}
	return -ENOENT;
}

static const struct rule *find_rule(const struct testpmu *p, u64 code)
{
	for (const struct rule *r = p->rules; r < p->rules + p->n_rules; r++)
		if ((code & r->mask) >= r->first && (code & r->mask) <= r->last)
			return r->counters ? r : NULL;
	return NULL;
}

static int check_x86(struct testpmu *p, struct perf_event *event)
{
	struct perf_event *leader = event->group_leader;
	const struct perf_event_attr *attr = &event->attr;
	u64 flags = tally_of(event)->rule->flags;

	if (attr->precise_ip > p->max_precise)
		return -EOPNOTSUPP;
	if (attr->precise_ip && !is_sampling_event(event))
		return -EINVAL;

	if (flags & (RULE_SLOTS | RULE_TOPDOWN) &&
	    (attr->config1 || attr->config2 || attr->config & X86_FILTERS))
		return -EINVAL;
	if (flags & RULE_TOPDOWN) {
		if (leader->pmu != event->pmu || !(tally_of(leader)->rule->flags & RULE_SLOTS))
			return -EINVAL;
		if (is_sampling_event(event) || is_sampling_event(leader))
			return -EINVAL;
		event->event_caps |= PERF_EV_CAP_SIBLING;
	}
	return 0;
}

/* The CPU that reads the box which `cpu` belongs to, or nr_cpu_ids. */
static unsigned int reader_of(const struct testpmu *p, unsigned int cpu)
{
	unsigned int reader;

	for_each_cpu(reader, &p->readers) if (reader / p->span == cpu / p->span) return reader;
	return nr_cpu_ids;
}

static int check_uncore(struct testpmu *p, struct perf_event *event)
{
	if (is_sampling_event(event) || event->cpu < 0)
		return -EINVAL;
	if (reader_of(p, event->cpu) >= nr_cpu_ids)
		return -ENODEV;
	event->cpu = reader_of(p, event->cpu);
	if (p->read_in_package)
		event->event_caps |= PERF_EV_CAP_READ_ACTIVE_PKG;
	return 0;
}

static int check_event(struct testpmu *p, struct perf_event *event)
{
	if (p->style == STYLE_UNCORE)
		return check_uncore(p, event);
	if (READ_ONCE(testpmu_needs_exclude_guest) && !event->attr.exclude_guest)
		return -EOPNOTSUPP;
	if (p->style == STYLE_ARM)
		return event->attr.exclude_idle ? -EOPNOTSUPP : 0;
	return check_x86(p, event);
}

static void event_destroy(struct perf_event *event)
{
	kfree(tally_of(event));
}

static int event_init(struct perf_event *event)
{
	struct testpmu *p = testpmu_of(event->pmu);
	const struct rule *rule;
	struct tally *t;
	u64 code;
	int r;

	if (p->style != STYLE_UNCORE && event->cpu >= 0 && !cpumask_test_cpu(event->cpu, &p->cpus))
		return -ENOENT;
	r = find_code(p, &event->attr, &code);
	if (r < 0)
		return r;
	rule = find_rule(p, code);
	if (!rule)
		return -EINVAL;
	/* On x86, config1 selects among the off-core events. On Arm it holds mere options. */
	if (p->style != STYLE_ARM && event->attr.type == p->pmu.type)
		code ^= rol64(event->attr.config1, 40);

	t = kmalloc(sizeof(*t), GFP_KERNEL);
	if (!t)
		return -ENOMEM;
	*t = (struct tally){ .event = event, .rule = rule, .code = code };
	event->pmu_private = t;

	r = check_event(p, event) ?: validate_group(event);
	if (r < 0) {
		kfree(t);
		event->pmu_private = NULL;
		return r;
	}
	event->destroy = event_destroy;
	return 0;
}

/* Takes as long as a read that traps to a hypervisor, where that is asked for. */
static void access_counter(struct bank *bank)
{
	u64 ns = READ_ONCE(testpmu_read_ns), start = local_clock();

	bank->reads++;
	while (ns && local_clock() - start < ns)
		barrier();
}

/* One register holds all top-down events. A transaction reads it once, and others each time. */
static void read_topdown(struct bank *bank)
{
	if (bank->topdown_fresh)
		return;
	bank->topdown_fresh = bank->transaction & PERF_PMU_TXN_READ;
	bank->topdown_reads++;
	access_counter(bank);
	for (unsigned int i = 0; i < bank->n_active; i++) {
		struct perf_event *event = bank->active[i];

		if (tally_of(event)->rule->flags & (RULE_SLOTS | RULE_TOPDOWN) && !event->hw.state)
			testpmu_tally_update(tally_of(event));
	}
}

static void event_read(struct perf_event *event)
{
	struct bank *bank = bank_of(event->pmu);

	if (event->hw.state & PERF_HES_STOPPED)
		return;
	if (tally_of(event)->rule->flags & RULE_TOPDOWN) {
		read_topdown(bank);
		return;
	}
	access_counter(bank);
	testpmu_tally_update(tally_of(event));
}

static void event_start(struct perf_event *event, int flags)
{
	if (WARN_ON_ONCE(!(event->hw.state & PERF_HES_STOPPED)))
		return;
	event->hw.state = 0;
	testpmu_tally_start(tally_of(event));
}

static void event_stop(struct perf_event *event, int flags)
{
	if (event->hw.state & PERF_HES_STOPPED)
		return;
	testpmu_tally_stop(tally_of(event));
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;
}

/* Within a transaction the test is left to its commit, and the events start only then. */
static int event_add(struct perf_event *event, int flags)
{
	struct bank *bank = bank_of(event->pmu);

	if (bank->n_active == MAX_ACTIVE)
		return -EAGAIN;
	bank->active[bank->n_active] = event;
	event->hw.state = PERF_HES_STOPPED | PERF_HES_UPTODATE;

	if (bank->transaction & PERF_PMU_TXN_ADD) {
		event->hw.state |= flags & PERF_EF_START ? PERF_HES_ARCH : 0;
	} else {
		if (!fits(bank->active, bank->n_active + 1))
			return -EAGAIN;
		if (flags & PERF_EF_START)
			event_start(event, 0);
	}
	bank->n_active++;
	return 0;
}

static void event_del(struct perf_event *event, int flags)
{
	struct bank *bank = bank_of(event->pmu);

	event_stop(event, PERF_EF_UPDATE);
	for (unsigned int i = 0; i < bank->n_active; i++)
		if (bank->active[i] == event) {
			bank->active[i] = bank->active[--bank->n_active];
			return;
		}
	WARN_ON_ONCE(1);
}

static void start_transaction(struct pmu *pmu, unsigned int flags)
{
	WARN_ON_ONCE(bank_of(pmu)->transaction);
	bank_of(pmu)->transaction = flags;
}

static void end_transaction(struct pmu *pmu)
{
	WARN_ON_ONCE(!bank_of(pmu)->transaction);
	bank_of(pmu)->transaction = 0;
	bank_of(pmu)->topdown_fresh = false;
}

/* After a failure, the perf core removes the group's events and cancels the transaction. */
static int commit_transaction(struct pmu *pmu)
{
	struct bank *bank = bank_of(pmu);

	if (bank->transaction & PERF_PMU_TXN_ADD) {
		if (!fits(bank->active, bank->n_active))
			return -EAGAIN;
		for (unsigned int i = 0; i < bank->n_active; i++)
			if (bank->active[i]->hw.state & PERF_HES_ARCH)
				event_start(bank->active[i], 0);
	}
	end_transaction(pmu);
	return 0;
}

/* Keeps a task's events off the other core type. */
static bool is_foreign_cpu(struct pmu *pmu, int cpu)
{
	return !cpumask_test_cpu(cpu, &testpmu_of(pmu)->cpus);
}

int testpmu_register(struct testpmu *p)
{
	p->banks = alloc_percpu(struct bank);
	if (!p->banks)
		return -ENOMEM;

	p->pmu = (struct pmu){
		.attr_groups = p->groups,
		.event_init = event_init,
		.add = event_add,
		.del = event_del,
		.start = event_start,
		.stop = event_stop,
		.read = event_read,
		.start_txn = start_transaction,
		.commit_txn = commit_transaction,
		.cancel_txn = end_transaction,
	};
	if (p->style == STYLE_UNCORE) {
		if (!p->span)
			return -EINVAL;
		p->pmu.task_ctx_nr = perf_invalid_context;
		p->pmu.capabilities = PERF_PMU_CAP_NO_EXCLUDE;
	} else if (p->style != STYLE_X86) {
		p->pmu.filter = is_foreign_cpu;
		p->pmu.capabilities = PERF_PMU_CAP_EXTENDED_HW_TYPE;
	}
	return perf_pmu_register(&p->pmu, p->name, p->raw_type ? PERF_TYPE_RAW : -1);
}

void testpmu_cpu_online(struct testpmu *p, unsigned int cpu)
{
	if (p->style == STYLE_UNCORE && reader_of(p, cpu) >= nr_cpu_ids)
		cpumask_set_cpu(cpu, &p->readers);
}

/* A box's events move to another of its CPUs, if it has one. */
void testpmu_cpu_offline(struct testpmu *p, unsigned int cpu)
{
	unsigned int other;

	if (!cpumask_test_and_clear_cpu(cpu, &p->readers))
		return;
	for_each_online_cpu(other) if (other != cpu && other / p->span == cpu / p->span)
	{
		cpumask_set_cpu(other, &p->readers);
		perf_pmu_migrate_context(&p->pmu, cpu, other);
		return;
	}
}
