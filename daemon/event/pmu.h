/* SPDX-License-Identifier: MIT */
#pragma once

/* The machine's PMUs, as sysfs describes them. */

#include "common/cpuset.h"

struct pmu_registry;
struct pmu;

/* sysfs is "/sys", or a tree that a test made. A machine with no PMU is no error. */
int pmu_registry_new(const char *sysfs, struct pmu_registry **ret);
void pmu_registry_free(struct pmu_registry *registry);
DEFINE_CLEANUP(struct pmu_registry *, pmu_registry_free)

/*
 * Reads each PMU's CPUs again: they change with hotplug. A struct pmu lasts as long as its
 * registry.
 */
int pmu_registry_refresh(struct pmu_registry *registry);

/* The CPU's model as perf spells it, or $PERF_CPUID. NULL if it is unknown. */
const char *pmu_registry_cpuid(const struct pmu_registry *registry);

const char *pmu_name(const struct pmu *pmu);

/* Where its events open: a core type's CPUs, or one CPU per socket. NULL: on any CPU. */
const struct cpuset *pmu_cpus(const struct pmu *pmu);

/* The CPU's physical package, or 0 where sysfs does not say. */
unsigned pmu_registry_socket_of(const struct pmu_registry *registry, unsigned cpu);
