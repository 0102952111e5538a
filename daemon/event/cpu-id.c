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
#else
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
