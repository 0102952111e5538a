/* SPDX-License-Identifier: MIT */

/*
 * bench-hook empty|floor [EVENTS]: opens the events, and attaches to the scheduler a program that
 * does nothing, or one that only reads them. Then it prints "ready", and stays until its input
 * ends. Any failure ends it with a message.
 */

#include <bpf/bpf.h>
#include <err.h>

#include "bench/hook.h"
#include "bench/hook.skel.h"
#include "daemon/counter/perf.h"
#include "daemon/event/parse.h"

static void check(int r, const char *action)
{
	if (r < 0)
		errx(1, "cannot %s: %s", action, strerror(-r));
}

static size_t group_size(const struct event_list *list, size_t first)
{
	size_t end = first + 1;

	while (end < list->n_specs && list->specs[first].group > 0 &&
	       list->specs[end].group == list->specs[first].group)
		end++;
	return end - first;
}

/* The software events share their times, as do the members of a hardware group. */
static uint32_t timed_events(const struct event_list *list)
{
	uint32_t timed = 1;

	for (size_t i = 0; i < list->n_specs; i += group_size(list, i))
		if (list->specs[i].kind == EVENT_HARDWARE)
			timed |= 1U << i;
	return timed;
}

static void open_events(const struct event_list *list, unsigned cpu, int map)
{
	const struct perf_event_attr *attrs[HOOK_EVENTS];
	int fds[HOOK_EVENTS];

	for (size_t i = 0; i < list->n_specs; i++) {
		const struct event_binding *binding = event_spec_binding_on(&list->specs[i], cpu);

		if (!binding)
			errx(1, "CPU %u has no event %s", cpu, list->specs[i].name);
		attrs[i] = &binding->attr;
	}
	for (size_t i = 0; i < list->n_specs; i += group_size(list, i))
		check(perf_open_group(attrs + i, group_size(list, i), cpu, fds + i),
		      "open the events");

	for (__u32 i = 0; i < list->n_specs; i++)
		check(bpf_map_update_elem(map, &(__u32){ cpu * HOOK_EVENTS + i }, fds + i, BPF_ANY),
		      "hand an event to BPF");
}

/* NULL if the kernel refuses it. */
static struct hook_bpf *load(bool empty, const struct event_list *list, uint32_t timed)
{
	struct hook_bpf *bpf = hook_bpf__open();

	if (!bpf)
		err(1, "cannot open the program");

	bpf->rodata->n_events = (__u32)list->n_specs;
	bpf->rodata->timed = timed;
	bpf_map__set_max_entries(bpf->maps.events, (__u32)libbpf_num_possible_cpus() * HOOK_EVENTS);
	bpf_program__set_autoload(empty ? bpf->progs.hook_empty : bpf->progs.hook_floor, true);
	if (hook_bpf__load(bpf) == 0)
		return bpf;

	hook_bpf__destroy(bpf);
	return NULL;
}

int main(int argc, char **argv)
{
	struct event_list list = { 0 };
	struct event_error error = { 0 };
	struct cpuset online = { 0 };
	struct pmu_registry *pmus;
	struct hook_bpf *bpf;
	bool empty;

	if (argc < 2 || argc > 3 || !(streq(argv[1], "empty") || streq(argv[1], "floor")))
		errx(2, "usage: bench-hook empty|floor [EVENTS]");
	empty = streq(argv[1], "empty");

	check(pmu_registry_new("/sys", &pmus), "list the PMUs");
	check(cpuset_read(&online, "/sys/devices/system/cpu/online"), "list the CPUs");
	if (argc > 2 && event_list_parse(&list, pmus, argv[2], &error) < 0)
		errx(2, "%s", error.message ?: "out of memory");
	if (list.n_specs > HOOK_EVENTS)
		errx(2, "at most %d events can be read", HOOK_EVENTS);

	/* Some kernels refuse the helper that gives times. The floor is only lower without it. */
	libbpf_set_print(NULL);
	bpf = load(empty, &list, timed_events(&list)) ?: load(empty, &list, 0);
	if (!bpf)
		errx(1, "cannot load the program");

	CPUSET_FOREACH(cpu, &online)
		open_events(&list, cpu, bpf_map__fd(bpf->maps.events));
	check(hook_bpf__attach(bpf), "attach the program");

	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
