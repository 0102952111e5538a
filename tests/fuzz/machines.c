/* SPDX-License-Identifier: MIT */

#include "tests/fuzz/machines.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/machine.h"

static const char *const names[] = { "server", "hybrid", "big-little", "vm" };
static void *machines[ARRAY_SIZE(names)];

static void remove_machines(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		machine_teardown(&machines[i]);
}

static void make_machines(void)
{
	/* The same few vendor names on any x86 host. A misspelt event is compared with each. */
	setenv("LIBPFM_FORCE_PMU", "amd64_k7", true);

	for (size_t i = 0; i < ARRAY_SIZE(machines); i++) {
		machines[i] = (void *)names[i];
		machine_setup(&machines[i]);
		machine_write(machines[i], "kernel/tracing/events/sched/sched_switch/id", "300\n");
	}
	check(atexit(remove_machines) == 0);
}

struct fuzz_machine fuzz_machine(size_t number)
{
	const struct machine *m;

	if (!machines[0])
		make_machines();
	m = machines[number % ARRAY_SIZE(machines)];
	return (struct fuzz_machine){ m->root, m->pmus };
}

void check_same_events(const struct event_list *a, const struct event_list *b)
{
	check(a->n_specs == b->n_specs);
	for (size_t i = 0; i < a->n_specs; i++) {
		check_same(a->specs[i].name, b->specs[i].name);
		check(event_spec_same_event(&a->specs[i], &b->specs[i]));
		check(a->specs[i].group == b->specs[i].group);
	}
}
