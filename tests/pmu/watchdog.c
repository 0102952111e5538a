// SPDX-License-Identifier: GPL-2.0-only

/*
 * Holds a counter as the NMI watchdog does: with a pinned `cycles` event on each CPU, which
 * /proc/sys/kernel/nmi_watchdog shows and switches. It watches nothing.
 */

#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/sysctl.h>

#include "testpmu.h"

/* Taken inside the CPU hotplug lock. */
static DEFINE_MUTEX(lock);
static int enabled = 1;
static DEFINE_PER_CPU(struct perf_event *, events);

static void hold_counter(unsigned int cpu, bool on)
{
	struct perf_event **event = per_cpu_ptr(&events, cpu);
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(attr),
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_period = 30000000000,
		.pinned = 1,
		.exclude_guest = !!READ_ONCE(testpmu_needs_exclude_guest),
	};

	lockdep_assert_held(&lock);
	if (on && !*event) {
		*event = perf_event_create_kernel_counter(&attr, cpu, NULL, NULL, NULL);
		if (WARN(IS_ERR(*event), "no watchdog on CPU %u: %pe\n", cpu, *event))
			*event = NULL;
	} else if (!on && *event) {
		perf_event_release_kernel(*event);
		*event = NULL;
	}
}

void testpmu_watchdog_set(bool on)
{
	unsigned int cpu;

	guard(cpus_read_lock)();
	guard(mutex)(&lock);
	enabled = on;
	for_each_online_cpu(cpu) hold_counter(cpu, on);
}

static int cpu_arrives(unsigned int cpu)
{
	guard(mutex)(&lock);
	hold_counter(cpu, enabled);
	return 0;
}

static int cpu_leaves(unsigned int cpu)
{
	guard(mutex)(&lock);
	hold_counter(cpu, false);
	return 0;
}

static int access_sysctl(const struct ctl_table *table, int write, void *buffer, size_t *length,
			 loff_t *position)
{
	struct ctl_table copy = *table;
	int value = READ_ONCE(enabled), r;

	copy.data = &value;
	r = proc_dointvec_minmax(&copy, write, buffer, length, position);
	if (r == 0 && write)
		testpmu_watchdog_set(value);
	return r;
}

static struct ctl_table sysctls[] = {
	{
		.procname = "nmi_watchdog",
		.maxlen = sizeof(int),
		.mode = 0644,
		.proc_handler = access_sysctl,
		.extra1 = SYSCTL_ZERO,
		.extra2 = SYSCTL_ONE,
	},
};

int testpmu_watchdog_start(void)
{
	int r = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "testpmu/watchdog", cpu_arrives, cpu_leaves);

	if (r < 0)
		return r;
	return register_sysctl("kernel", sysctls) ? 0 : -ENOMEM;
}
