/* SPDX-License-Identifier: MIT */

/* Reads the literals of perf's formulas from sysfs and from the CPU. */

#include <limits.h>
#include <math.h>

#include "daemon/event/cpu-id.h"
#include "daemon/event/pmu-private.h"
#include "daemon/metric/literal.h"

#define CPUS "devices/system/cpu"

static double read_number(const struct pmu_registry *pmus, const char *path)
{
	_cleanup_free_ char *text = NULL;

	return pmu_registry_read(pmus, &text, "%s", path) < 0 ? NAN
							      : (double)strtoul(text, NULL, 0);
}

/* The CPUs in a list; or with `siblings`, those of them that are the first in that file. */
static double count_cpus(const struct pmu_registry *pmus, const char *list, const char *siblings)
{
	_cleanup_free_ char *text = NULL;
	struct cpuset cpus = { 0 };
	unsigned n = 0;

	if (pmu_registry_read(pmus, &text, CPUS "/%s", list) < 0 || cpuset_parse(&cpus, text) < 0)
		return NAN;

	CPUSET_FOREACH(cpu, &cpus) {
		char path[PATH_MAX];
		double first;

		snprintf(path, sizeof(path), CPUS "/cpu%u/topology/%s", cpu, siblings ?: "");
		first = siblings ? read_number(pmus, path) : cpu;
		if (isnan(first))
			return NAN;
		n += first == cpu;
	}
	return n;
}

static double num_cpus(const struct pmu_registry *pmus)
{
	return count_cpus(pmus, "present", NULL);
}

static double num_cpus_online(const struct pmu_registry *pmus)
{
	return count_cpus(pmus, "online", NULL);
}

static double num_cores(const struct pmu_registry *pmus)
{
	return count_cpus(pmus, "online", "core_cpus_list");
}

static double num_dies(const struct pmu_registry *pmus)
{
	return count_cpus(pmus, "online", "die_cpus_list");
}

static double num_packages(const struct pmu_registry *pmus)
{
	return count_cpus(pmus, "online", "package_cpus_list");
}

static double smt_on(const struct pmu_registry *pmus)
{
	return read_number(pmus, CPUS "/smt/active") == 1;
}

/* A cgroup's counts cover whole cores only if a core has one thread. */
static double core_wide(const struct pmu_registry *pmus)
{
	return !smt_on(pmus);
}

static double has_pmem(const struct pmu_registry *pmus)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/firmware/acpi/tables/NFIT", pmus->sysfs);
	return access(path, F_OK) == 0;
}

static double slots(const struct pmu_registry *pmus)
{
	PMU_FOREACH(pmu, pmus)
		if (pmu->class == PMU_CORE) {
			char path[PATH_MAX];
			double n;

			snprintf(path, sizeof(path), "bus/event_source/devices/%s/caps/slots",
				 pmu->name);
			n = read_number(pmus, path);
			return n > 0 ? n : NAN;
		}
	return NAN;
}

static double system_tsc_freq(const struct pmu_registry *pmus)
{
	uint64_t hertz = cpu_tsc_frequency();

	return hertz > 0 ? (double)hertz : NAN;
}

#define LITERAL(function) { #function, function }

static const struct {
	const char *name;
	double (*read)(const struct pmu_registry *pmus);
} literals[] = {
	LITERAL(core_wide),       LITERAL(has_pmem),        LITERAL(num_cores),
	LITERAL(num_cpus),        LITERAL(num_cpus_online), LITERAL(num_dies),
	LITERAL(num_packages),    LITERAL(slots),           LITERAL(smt_on),
	LITERAL(system_tsc_freq),
};

bool literal_exists(const char *name, struct suggestion *nearest)
{
	for (size_t i = 0; i < ARRAY_SIZE(literals); i++) {
		if (strcasecmp(name, literals[i].name) == 0)
			return true;
		if (nearest)
			suggestion_consider(nearest, literals[i].name);
	}
	return false;
}

double literal_value(const struct pmu_registry *pmus, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(literals); i++)
		if (strcasecmp(name, literals[i].name) == 0)
			return literals[i].read(pmus);
	return NAN;
}
