/* SPDX-License-Identifier: MIT */

/* Asks the CPU, or on Arm sysfs, which model it is. */

#ifdef __x86_64__
#include <cpuid.h>
#endif
#include <limits.h>

#include "common/escape.h"
#include "common/read-file.h"
#include "daemon/event/cpu-id.h"

#ifdef __x86_64__
static int ask_cpu(char **ret)
{
	unsigned vendor[3], signature, unused[3], family, model;

	__cpuid(0, signature, vendor[0], vendor[2], vendor[1]);
	__cpuid(1, signature, unused[0], unused[1], unused[2]);

	family = signature >> 8 & 0xf;
	model = signature >> 4 & 0xf;
	if (family == 0xf)
		family += signature >> 20 & 0xff;
	if (family >= 6)
		model |= signature >> 12 & 0xf0;

	*ret = str_printf("%.12s-%u-%X-%X", (const char *)vendor, family, model, signature & 0xf);
	return *ret ? 0 : -ENOMEM;
}

uint64_t cpu_tsc_frequency(void)
{
	unsigned denominator, numerator, crystal, megahertz, unused[3];

	if (__get_cpuid(0x15, &denominator, &numerator, &crystal, &unused[0]) && denominator &&
	    numerator && crystal)
		return (uint64_t)crystal * numerator / denominator;

	/* Where the crystal's is not given, the counter runs at the base frequency. */
	if (__get_cpuid(0x16, &megahertz, &unused[0], &unused[1], &unused[2]))
		return (megahertz & 0xffff) * UINT64_C(1000000);
	return 0;
}
#else
uint64_t cpu_tsc_frequency(void)
{
	return 0;
}

static int ask_cpu(char **ret)
{
	*ret = NULL;
	return 0;
}
#endif

int cpu_id_read(const char *sysfs, unsigned cpu, char **ret)
{
	const char *chosen = getenv("PERF_CPUID");
	char path[PATH_MAX];
	int r;

	if (chosen && *chosen && utf8_is_valid(chosen)) {
		*ret = strdup(chosen);
		return *ret ? 0 : -ENOMEM;
	}

	snprintf(path, sizeof(path), "%s/devices/system/cpu/cpu%u/regs/identification/midr_el1",
		 sysfs, cpu);
	r = read_kernel_file(path, ret);
	return r >= 0 || r == -ENOMEM ? r : ask_cpu(ret);
}
