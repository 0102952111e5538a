/* SPDX-License-Identifier: MIT */

/* Keys are saved with the state, so their form cannot change without a migration. */

#include "daemon/counter/key.h"
#include "common/buffer.h"
#include "daemon/event/encode.h"

/* A key has this for each binding, and then the rest of the attributes and a semicolon. */
#define CODE_FORMAT "/%x,%llx"

char *key_of(const struct event_spec *spec)
{
	struct buffer key = { 0 };

	for (size_t i = 0; i < spec->n_bindings; i++) {
		struct perf_event_attr a = event_binding_canonical(&spec->bindings[i]);

		buffer_printf(&key, CODE_FORMAT ",%llx,%llx/%d%d%d%d%d%d%d%d", a.type, a.config,
			      a.config1, a.config2, (int)a.exclude_user, (int)a.exclude_kernel,
			      (int)a.exclude_hv, (int)a.exclude_idle, (int)a.exclude_host,
			      (int)a.exclude_guest, (int)a.pinned, (int)a.exclusive);
#ifdef PERF_ATTR_SIZE_VER8
		if (a.config3)
			buffer_printf(&key, ",%llx", a.config3);
#endif
		buffer_putc(&key, ';');
	}
	return buffer_take(&key);
}

/* Format 1 puts the PMU's name first, but leaves it out where there is only one core PMU. */
static const struct pmu *find_core(const struct pmu_registry *pmus, const char *name, size_t length)
{
	PMU_FOREACH(pmu, pmus)
		if (pmu->class == PMU_CORE && strncmp(pmu->name, name, length) == 0 &&
		    (length == 0 ? pmus->n_core == 1 : pmu->name[length] == '\0'))
			return pmu;
	return NULL;
}

char *key_respell(const char *key, const struct pmu_registry *pmus)
{
	struct buffer out = { 0 };

	for (const char *end; (end = strchr(key, ';')); key = end + 1) {
		size_t length = strcspn(key, "/;");
		const struct pmu *core = pmus ? find_core(pmus, key, length) : NULL;
		struct event_code code = { 0 };
		char *rest = (char *)key + length;

		if (*rest == '/')
			code.type = (uint32_t)strtoul(rest + 1, &rest, 16);
		if (*rest == ',')
			code.config = strtoull(rest + 1, &rest, 16);

		/* The upper half of a generic event's code names its PMU. */
		if (core && (code.type == PERF_TYPE_HARDWARE || code.type == PERF_TYPE_HW_CACHE))
			code.config = (uint32_t)code.config;
		if (core && (code.type == PERF_TYPE_HARDWARE || code.type == PERF_TYPE_HW_CACHE ||
			     code.type == PERF_TYPE_RAW))
			code = encode_generic(pmus, core, code).canonical;

		buffer_printf(&out, CODE_FORMAT "%.*s;", code.type, (unsigned long long)code.config,
			      (int)(end - rest), rest);
	}
	buffer_puts(&out, key);
	return buffer_take(&out);
}
