// SPDX-License-Identifier: GPL-2.0-only

/*
 * The files in /proc/testpmu. `control` takes whole lines. These describe a machine, once:
 *
 *   pmu NAME STYLE                         starts a PMU, which the next four add to
 *   cpus LIST, or SETTING N                see struct testpmu
 *   rule MASK FIRST LAST COUNTERS FLAGS    see struct rule
 *   generic TYPE CONFIG CODE               see struct generic
 *   file DIRECTORY/NAME TEXT               a file in sysfs
 *   start MIX                              registers the PMUs, with these as their usual rates
 *
 * These may follow at any time:
 *
 *   rates MIX                              overrides the usual rates
 *   read-ns N                              makes each read of a counter take that long
 *   needs-exclude-guest 0|1                refuses core events that would count in a guest
 *   steal PERCENT                          reports that much of the time as stolen; see steal.c
 *   reset                                  undoes those four, and turns the watchdog on
 *
 * A process writes a MIX (see rates.c) to `mix` to set its own rates, and its children's. `reads`
 * has a line "PMU CPU READS TOPDOWN-READS" for the reads that each CPU has made of each PMU.
 */

#include <linux/cpuhotplug.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "testpmu.h"

#define MAX_WRITE (256 * 1024)

/* The list is complete once `started` is set. */
LIST_HEAD(testpmu_list);
u64 testpmu_read_ns;
u64 testpmu_needs_exclude_guest;

static DEFINE_MUTEX(lock);
static bool started;

static int parse_numbers(char *text, u64 *numbers, size_t n)
{
	for (size_t i = 0; i < n; i++)
		if (!text || kstrtou64(strsep(&text, " "), 0, &numbers[i]))
			return -EINVAL;
	return text ? -EINVAL : 0;
}

static int add_pmu(char *text)
{
	static const char *const styles[] = {
		[STYLE_X86] = "x86",
		[STYLE_HYBRID] = "hybrid",
		[STYLE_ARM] = "arm",
		[STYLE_UNCORE] = "uncore",
	};
	const char *name = strsep(&text, " ");
	int style = text ? match_string(styles, ARRAY_SIZE(styles), text) : -EINVAL;
	struct testpmu *p;

	if (style < 0)
		return style;
	p = kzalloc(sizeof(*p), GFP_KERNEL);
	if (!p)
		return -ENOMEM;
	p->name = kstrdup(name, GFP_KERNEL);
	if (!p->name) {
		kfree(p);
		return -ENOMEM;
	}
	p->style = style;
	list_add_tail(&p->link, &testpmu_list);
	return 0;
}

static int describe_pmu(struct testpmu *p, const char *verb, char *text)
{
	const struct {
		const char *name;
		u64 *value;
	} settings[] = {
		{ "raw-type", &p->raw_type },
		{ "code-mask", &p->code_mask },
		{ "max-precise", &p->max_precise },
		{ "base-rate", &p->base_rate },
		{ "span", &p->span },
		{ "read-in-package", &p->read_in_package },
	};
	u64 n[5];

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		if (strcmp(verb, settings[i].name) == 0)
			return parse_numbers(text, settings[i].value, 1);
	if (strcmp(verb, "cpus") == 0)
		return cpulist_parse(text, &p->cpus);
	if (strcmp(verb, "file") == 0) {
		char *path = strsep(&text, " ");

		return testpmu_add_file(p, path, text);
	}
	if (strcmp(verb, "rule") == 0 && parse_numbers(text, n, 5) == 0) {
		if (p->n_rules == MAX_RULES)
			return -ENOSPC;
		p->rules[p->n_rules++] = (struct rule){ n[0], n[1], n[2], n[3], n[4] };
		return 0;
	}
	if (strcmp(verb, "generic") == 0 && parse_numbers(text, n, 3) == 0) {
		if (p->n_generic == MAX_GENERIC)
			return -ENOSPC;
		p->generic[p->n_generic++] = (struct generic){ n[0], n[1], n[2] };
		return 0;
	}
	return -EINVAL;
}

static int cpu_arrives(unsigned int cpu)
{
	struct testpmu *p;

	list_for_each_entry(p, &testpmu_list, link) testpmu_cpu_online(p, cpu);
	return 0;
}

static int cpu_leaves(unsigned int cpu)
{
	struct testpmu *p;

	list_for_each_entry(p, &testpmu_list, link) testpmu_cpu_offline(p, cpu);
	return 0;
}

static int start(char *mix)
{
	struct testpmu *p;
	int r;

	r = testpmu_rates_start() ?: testpmu_set_mix(MIX_MODEL, mix);
	if (r < 0)
		return r;
	list_for_each_entry(p, &testpmu_list, link)
	{
		r = testpmu_finish_sysfs(p) ?: testpmu_register(p);
		if (r < 0)
			return r;
	}
	started = true;
	r = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "testpmu", cpu_arrives, cpu_leaves);
	return r < 0 ? r : testpmu_watchdog_start();
}

static int describe(const char *verb, char *text)
{
	if (strcmp(verb, "pmu") == 0)
		return add_pmu(text);
	if (list_empty(&testpmu_list))
		return -ENODEV;
	if (strcmp(verb, "start") == 0)
		return start(text);
	return describe_pmu(list_last_entry(&testpmu_list, struct testpmu, link), verb, text);
}

static int adjust(const char *verb, char *text)
{
	u64 percent;

	if (strcmp(verb, "rates") == 0)
		return testpmu_set_mix(MIX_MACHINE, text);
	if (strcmp(verb, "read-ns") == 0)
		return parse_numbers(text, &testpmu_read_ns, 1);
	if (strcmp(verb, "needs-exclude-guest") == 0)
		return parse_numbers(text, &testpmu_needs_exclude_guest, 1);
	if (strcmp(verb, "steal") == 0)
		return parse_numbers(text, &percent, 1) ?: testpmu_steal_set(percent);
	if (strcmp(verb, "reset") == 0 && !*text) {
		testpmu_read_ns = testpmu_needs_exclude_guest = 0;
		testpmu_watchdog_set(true);
		return testpmu_steal_set(0) ?: testpmu_set_mix(MIX_MACHINE, text);
	}
	return -EINVAL;
}

static int run_commands(char *text)
{
	while (text) {
		char *line = strsep(&text, "\n"), *verb = strsep(&line, " ");
		int r;

		if (!*verb)
			continue;
		line = line ?: verb + strlen(verb);
		r = started ? adjust(verb, line) : describe(verb, line);
		if (r < 0) {
			pr_err("testpmu: cannot do \"%s %s\": %pe\n", verb, line, ERR_PTR(r));
			return r;
		}
	}
	return 0;
}

static int set_own_mix(char *text)
{
	return started ? testpmu_set_mix(MIX_TASK, strim(text)) : -ENODEV;
}

static ssize_t write_text(struct file *file, const char __user *data, size_t size, loff_t *position)
{
	int (*take)(char *text) = pde_data(file_inode(file));
	char *text;
	int r;

	if (size > MAX_WRITE)
		return -E2BIG;
	text = memdup_user_nul(data, size);
	if (IS_ERR(text))
		return PTR_ERR(text);
	scoped_guard(mutex, &lock) r = take(text);
	kfree(text);
	return r < 0 ? r : size;
}

static int show_reads(struct seq_file *file, void *unused)
{
	const struct testpmu *p;
	unsigned int cpu;

	guard(mutex)(&lock);
	if (!started)
		return -ENODEV;
	list_for_each_entry(p, &testpmu_list, link) for_each_possible_cpu(cpu)
	{
		const struct bank *bank = per_cpu_ptr(p->banks, cpu);

		seq_printf(file, "%s %u %llu %llu\n", p->name, cpu, bank->reads,
			   bank->topdown_reads);
	}
	return 0;
}

static int __init testpmu_init(void)
{
	static const struct proc_ops writable = { .proc_write = write_text };
	struct proc_dir_entry *directory = proc_mkdir("testpmu", NULL);

	if (!directory || !proc_create_data("control", 0200, directory, &writable, run_commands) ||
	    !proc_create_data("mix", 0222, directory, &writable, set_own_mix) ||
	    !proc_create_single("reads", 0444, directory, show_reads))
		return -ENOMEM;
	return 0;
}
device_initcall(testpmu_init);
