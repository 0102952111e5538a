/* SPDX-License-Identifier: MIT */

#include "daemon/query/reading.h"
#include "common/reading-json.h"
#include "daemon/container/identity.h"
#include "daemon/query/sums.h"

/* Room for one cgroup's counts on every CPU. */
struct per_cpu {
	size_t n;
	struct cgperf_cpu *cpus;
	const struct cgperf_cpu **pointers;
	struct cgperf_counter *counters;
};

static struct cgperf_counter counter_from_tally(const struct counter *counter, struct tally t)
{
	if (counter->source == SOURCE_NONE)
		return (struct cgperf_counter){ .state = CGPERF_NOT_SUPPORTED };

	return (struct cgperf_counter){
		.state =
			t.enabled_ns > 0 && t.running_ns == 0 ? CGPERF_NOT_COUNTED : CGPERF_COUNTED,
		.value = t.raw + t.estimated,
		.raw = t.raw,
		.enabled_ns = t.enabled_ns,
		.running_ns = t.running_ns,
	};
}

static void fill(struct cgperf_counter *counters, const struct event_selection *events,
		 const struct ledger *ledger)
{
	for (size_t i = 0; i < events->n; i++) {
		const struct counter *counter = events->counters[i];

		counters[i] = counter_from_tally(counter, ledger_get(ledger, counter->slot));
	}
}

static void per_cpu_clear(struct per_cpu *p)
{
	free(p->cpus);
	free(p->pointers);
	free(p->counters);
}

static int per_cpu_init(struct per_cpu *p, const struct reading *reading)
{
	size_t n = 0;

	CPUSET_FOREACH(cpu, reading->cpus)
		n++;

	p->cpus = calloc(n + 1, sizeof(*p->cpus));
	p->pointers = calloc(n + 1, sizeof(*p->pointers));
	p->counters = calloc(n * reading->events.n + 1, sizeof(*p->counters));
	if (!p->cpus || !p->pointers || !p->counters)
		return -ENOMEM;

	CPUSET_FOREACH(cpu, reading->cpus) {
		p->cpus[p->n] = (struct cgperf_cpu){ cpu, &p->counters[p->n * reading->events.n] };
		p->pointers[p->n] = &p->cpus[p->n];
		p->n++;
	}
	return 0;
}

static void per_cpu_fill(struct per_cpu *p, const struct reading *reading,
			 const struct cpu_ledgers *sums)
{
	for (size_t i = 0; i < p->n; i++) {
		struct ledger ledger = cpu_ledgers_get(sums, p->cpus[i].cpu);

		fill(&p->counters[i * reading->events.n], &reading->events, &ledger);
	}
}

static int put_cgroup(struct buffer *b, const struct reading *reading, struct cgroup *cgroup,
		      struct per_cpu *per_cpu, struct sums *sums)
{
	_cleanup_(sum_clear) struct sum sum = { 0 };
	bool by_path = reading->by_path && view_allows_by_path(&reading->view, cgroup);
	struct cgperf_counter counters[MAX_READING_EVENTS];
	struct cgperf_cgroup entry = {
		.id = cgroup->id,
		.path = cgroup->path,
		.removed = cgroup->removed,
		.counters = counters,
		.losses = cgroup_sum_losses(cgroup, by_path),
		.n_cpus = per_cpu->n,
		.cpus = per_cpu->pointers,
	};

	if (sums_get(sums, cgroup, by_path, &sum) < 0)
		return -ENOMEM;

	per_cpu_fill(per_cpu, reading, &sum.cpus);
	fill(counters, &reading->events, &sum.total);
	identity_describe(cgroup->identity, view_audience(&reading->view), &entry);
	json_put_cgroup(b, reading->events.names, reading->events.n, &entry);
	return 0;
}

static void put_account(struct buffer *b, const char *key, const struct event_selection *events,
			const struct account *account)
{
	struct cgperf_counter counters[MAX_READING_EVENTS];

	fill(counters, events, &account->total);
	json_put_counters(b, key, events->names, events->n, counters);
}

/* A socket with several dies has a box on each, and they are added up. */
static void put_uncore(struct buffer *b, const char *name, const struct counter *counter)
{
	const struct uncore_box *boxes = counter->uncore.boxes;

	for (size_t i = 0; i < counter->uncore.n_boxes; i++) {
		struct tally sum = { 0 };
		bool reported = false;

		for (size_t k = 0; k < counter->uncore.n_boxes; k++)
			if (boxes[k].binding == boxes[i].binding &&
			    boxes[k].socket == boxes[i].socket) {
				reported |= k < i;
				tally_add(&sum, &boxes[k].total);
			}
		if (reported)
			continue;

		json_put_uncore(b, &(struct cgperf_uncore){
					   .event = name,
					   .pmu = pmu_name(boxes[i].binding->pmu),
					   .socket = boxes[i].socket,
					   .counter = counter_from_tally(counter, sum),
					   .scale = counter->spec.scale,
					   .unit = counter->spec.unit,
				   });
	}
}

int json_put_reading(struct call *call, const struct reading *reading)
{
	_cleanup_(sums_clear) struct sums sums = { .per_cpu = reading->cpus };
	struct buffer *b = call->reply;
	_cleanup_(per_cpu_clear) struct per_cpu per_cpu = { 0 };
	int r = reading->cpus ? per_cpu_init(&per_cpu, reading) : 0;

	json_put_u64(b, "time_ns", reading->time_ns);
	json_begin_array(b, "cgroups");
	for (size_t i = 0; r >= 0 && i < reading->cgroups.n; i++) {
		r = put_cgroup(b, reading, reading->cgroups.items[i], &per_cpu, &sums);
		if (r >= 0)
			r = call_afford(call, b->size + sums.size);
	}
	json_end_array(b);

	if (reading->with_idle)
		put_account(b, "idle", &reading->events, &reading->view.tree->idle);
	if (reading->with_lost)
		put_account(b, "lost", &reading->events, &reading->view.tree->lost);

	if (reading->uncore.n > 0) {
		json_begin_array(b, "uncore");
		for (size_t i = 0; i < reading->uncore.n; i++)
			put_uncore(b, reading->uncore.names[i], reading->uncore.counters[i]);
		json_end_array(b);
	}
	return r;
}
