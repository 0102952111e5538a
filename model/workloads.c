/* SPDX-License-Identifier: MIT */

/* Which cgroups stand for a machine's workloads. They are what the exporter exports by default. */

#include "common/path.h"
#include "model/reading.h"

bool cgroup_is_workload(const struct cgperf_cgroup *cgroup, const char **enclosing)
{
	bool enclosed = *enclosing && path_is_below(cgroup->path, *enclosing);
	bool service = cgroup->unit && endswith(cgroup->path, ".service");
	bool container = streq(cgroup->kind, "container");

	if (!enclosed && (service || container))
		*enclosing = cgroup->path;

	if (container || streq(cgroup->kind, "pod"))
		return true;
	if (strrchr(cgroup->path, '/') == cgroup->path)
		return true; /* The root and the top level */
	return service && !enclosed;
}
