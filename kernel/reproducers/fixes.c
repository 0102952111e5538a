/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Matches the running kernel to a series of patches, by what its perf core has. */

#include "kernel/reproducers/fixes.h"

#include "kernel/lab/types.h"

/* 0 if that cannot be told. */
static enum series closest(void)
{
	if (!kernel_types_known())
		return 0;
	/* Gone with upstream's fix for the shadow time. */
	if (kernel_has_member("perf_event", "shadow_ctx_time"))
		return SERIES_5_10_46;
	/* From 6.16, so after upstream's first fix for exit-enabled-time. */
	if (kernel_has_member("perf_event", "pmu_list"))
		return SERIES_7_3;
	if (kernel_has_one_context_per_cpu())
		return SERIES_6_12;
	/* Before 5.18 a cgroup switch had two halves, and a parameter that said which. */
	return kernel_function_parameters("perf_cgroup_switch") == 2 ? SERIES_5_10 : SERIES_6_1;
}

const char *fix_series(void)
{
	switch (closest()) {
	case SERIES_5_10_46:
		return "5.10.46";
	case SERIES_5_10:
		return "5.10";
	case SERIES_6_1:
		return "6.1";
	case SERIES_6_12:
		return "6.12";
	case SERIES_7_3:
		return "7.3";
	}
	return NULL;
}

bool fix_is_in_series(const struct fault *fault)
{
	return fault->patched & closest();
}

void fix_describe(struct buffer *out, const struct fault *fault)
{
	if (fix_is_in_series(fault))
		buffer_printf(out, "cgperf's kernel/patches/%s/*%s*.patch", fix_series(),
			      fault->name);
	else if (fault->upstream && (fix_series() || !fault->patched))
		buffer_printf(out, "upstream commit %s", fault->upstream);
	else
		buffer_printf(out, "a port of cgperf's kernel/patches/*/*%s*.patch", fault->name);
}
