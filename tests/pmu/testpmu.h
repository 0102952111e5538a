/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

/*
 * A stand-in for the PMUs that QEMU lacks, built into a test kernel. It registers with the real
 * perf core and follows the real drivers' rules for what opens and what fits on the counters, but
 * an event counts time multiplied by a known rate.
 *
 * The driver knows no CPU model, and does nothing until tools/pmu.py describes one to it through
 * /proc/testpmu/control. So a new model needs no new kernel.
 */

#include <linux/perf_event.h>

#define MAX_ACTIVE 64 /* events on one PMU of one CPU */
#define MAX_RULES 32
#define MAX_GENERIC 64
#define MAX_FILES 128 /* in one directory of sysfs */

/* In a set of counters the general ones start at bit 0, and those with one purpose here. */
#define FIRST_FIXED 32

enum style {
	STYLE_X86,
	STYLE_HYBRID, /* x86, as one of several core types */
	STYLE_ARM,
	STYLE_UNCORE,
};

enum {
	RULE_SLOTS = 1,
	RULE_TOPDOWN = 2, /* opens only in a group that a RULE_SLOTS event leads */
	RULE_PEBS = 4,    /* counts nothing unless it is sampled precisely */
};

/* Applies where first <= (code & mask) <= last. With no counters, it refuses the event. */
struct rule {
	u64 mask, first, last;
	u64 counters;
	u64 flags;
};

/* What a generic hardware or cache event stands for. The code U64_MAX means EINVAL. */
struct generic {
	u64 type, config, code;
};

enum {
	DIRECTORY_TOP,
	DIRECTORY_FORMAT,
	DIRECTORY_EVENTS,
	DIRECTORY_CAPS,
	N_DIRECTORIES
};

/* One PMU's state on one CPU. Its own CPU changes it, with interrupts off. */
struct bank {
	struct perf_event *active[MAX_ACTIVE];
	unsigned int n_active;
	unsigned int transaction; /* PERF_PMU_TXN_* */
	bool topdown_fresh;       /* this transaction has read the top-down events */
	u64 reads, topdown_reads;
};

struct testpmu {
	struct pmu pmu;
	struct list_head link;
	const char *name;
	enum style style;

	u64 raw_type;  /* registers as PERF_TYPE_RAW */
	u64 code_mask; /* the bits of config that select an event */
	u64 max_precise;
	u64 base_rate;                /* the least rate of an event that no mix names */
	struct rule rules[MAX_RULES]; /* the first that matches holds */
	struct generic generic[MAX_GENERIC];
	unsigned int n_rules, n_generic;

	/* A core PMU counts on `cpus`. An uncore PMU has a box for each `span` CPUs in a row. */
	struct cpumask cpus;
	u64 span;
	u64 read_in_package;    /* any CPU of the package can read a box */
	struct cpumask readers; /* the online CPU that each box's events are on */

	struct attribute *files[N_DIRECTORIES][MAX_FILES + 1];
	struct attribute_group directories[N_DIRECTORIES];
	const struct attribute_group *groups[N_DIRECTORIES + 1];

	struct bank __percpu *banks;
};

/* An open event, at perf_event.pmu_private. */
struct tally {
	struct perf_event *event;
	const struct rule *rule;
	u64 code;

	/* While the event counts, under its CPU's lock in rates.c: */
	struct list_head link;
	int cpu;
	u64 rate;  /* per microsecond */
	u64 since; /* the time up to which event->count is right */
	u64 carry; /* thousandths of an event */
};

static inline struct testpmu *testpmu_of(struct pmu *pmu)
{
	return container_of(pmu, struct testpmu, pmu);
}

/* control.c */
extern struct list_head testpmu_list;
extern u64 testpmu_read_ns;
extern u64 testpmu_needs_exclude_guest;

/* pmu.c */
int testpmu_register(struct testpmu *p);
void testpmu_cpu_online(struct testpmu *p, unsigned int cpu);
void testpmu_cpu_offline(struct testpmu *p, unsigned int cpu);

/* rates.c */
enum mix_level {
	MIX_TASK,
	MIX_MACHINE,
	MIX_MODEL
};
int testpmu_rates_start(void);
int testpmu_set_mix(enum mix_level level, char *text);
void testpmu_tally_start(struct tally *t);
void testpmu_tally_update(struct tally *t);
void testpmu_tally_stop(struct tally *t);

/* steal.c */
int testpmu_steal_set(u64 new_percent);

/* sysfs.c */
int testpmu_add_file(struct testpmu *p, char *path, const char *text);
int testpmu_finish_sysfs(struct testpmu *p);

/* watchdog.c */
int testpmu_watchdog_start(void);
void testpmu_watchdog_set(bool on);
