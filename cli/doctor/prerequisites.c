/* SPDX-License-Identifier: MIT */

/* Checks each thing that cgperfd needs of a machine, and says how to get one that is missing. */

#include <linux/capability.h>
#include <mntent.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "cli/doctor/prerequisites.h"
#include "common/read-file.h"
#include "kernel/lab/event.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

DEFINE_CLEANUP(FILE *, endmntent)

/* Capabilities count for perf and BPF only in the first user namespace, which maps every id. */
static bool in_user_namespace(void)
{
	_cleanup_free_ char *map = NULL;

	return read_kernel_file("/proc/self/uid_map", &map) == 0 && !endswith(map, " 4294967295");
}

static bool capable(unsigned capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return !in_user_namespace() && syscall(SYS_capget, &header, data) == 0 &&
	       (data[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

static void check_kernel(struct finding *ret)
{
	struct utsname system;

	uname(&system);
	if (strverscmp(system.release, "5.10") >= 0)
		finding_set(ret, VERDICT_OK, "Linux %s on %s", system.release, system.machine);
	else
		finding_set(ret, VERDICT_AFFECTED,
			    "Linux %s is too old: cgperfd needs 5.10 or later", system.release);
}

static void check_btf(struct finding *ret)
{
	if (access(BTF_PATH, F_OK) == 0)
		finding_set(ret, VERDICT_OK, BTF_PATH);
	else
		finding_set(ret, VERDICT_AFFECTED,
			    BTF_PATH ": %m; cgperfd needs a kernel with CONFIG_DEBUG_INFO_BTF");
}

static void check_cgroup2(struct finding *ret)
{
	_cleanup_(endmntentp) FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *entry;

	if (!mounts) {
		finding_set(ret, VERDICT_SKIPPED, "cannot read /proc/self/mounts: %m");
		return;
	}
	while ((entry = getmntent(mounts)))
		if (streq(entry->mnt_type, "cgroup2")) {
			finding_set(ret, VERDICT_OK, "mounted at %s", entry->mnt_dir);
			return;
		}
	finding_set(ret, VERDICT_AFFECTED,
		    "not mounted: boot with systemd.unified_cgroup_hierarchy=1, or mount it");
}

static void check_privileges(struct finding *ret)
{
	if (capable(CAP_SYS_ADMIN))
		finding_set(ret, VERDICT_OK, "CAP_SYS_ADMIN");
	else if (capable(CAP_BPF) && capable(CAP_PERFMON))
		finding_set(ret, VERDICT_OK, "CAP_BPF and CAP_PERFMON");
	else
		finding_set(ret, VERDICT_AFFECTED,
			    "these checks and cgperfd need CAP_BPF and CAP_PERFMON: run as root%s",
			    in_user_namespace() ? ", outside this user namespace" : "");
}

static void check_paranoid(struct finding *ret)
{
	_cleanup_free_ char *text = NULL;
	int r = read_kernel_file("/proc/sys/kernel/perf_event_paranoid", &text);
	long level;

	if (r < 0) {
		finding_set(
			ret, r == -ENOENT ? VERDICT_AFFECTED : VERDICT_SKIPPED,
			"cannot read kernel.perf_event_paranoid: %s; cgperfd needs a kernel with "
			"CONFIG_PERF_EVENTS",
			strerror(-r));
		return;
	}

	/* Levels above 2 are Debian's and Ubuntu's. Mainline takes them for 2, so try it. */
	level = strtol(text, NULL, 10);
	if (level <= 2) {
		finding_set(ret, VERDICT_OK, "%ld, at which CAP_PERFMON is enough", level);
	} else {
		_cleanup_close_ int fd = event_try(on_task(0), EVENT_DISABLED, -1);

		if (fd == -EACCES)
			finding_set(ret, VERDICT_AFFECTED,
				    "%ld, which takes CAP_SYS_ADMIN: run as root, or set it to 2",
				    level);
		else
			finding_set(ret, VERDICT_OK, "%ld, which on Debian takes CAP_SYS_ADMIN",
				    level);
	}
}

static void check_lockdown(struct finding *ret)
{
	_cleanup_free_ char *modes = NULL;
	int r = read_kernel_file("/sys/kernel/security/lockdown", &modes);

	if (r == -ENOENT)
		finding_set(ret, VERDICT_OK, "none is shown in /sys/kernel/security");
	else if (r < 0)
		finding_set(ret, VERDICT_SKIPPED, "%s", strerror(-r));
	else if (strstr(modes, "[confidentiality]"))
		finding_set(ret, VERDICT_OK,
			    "confidentiality: BPF may not copy kernel memory, which cgperfd does "
			    "without");
	else
		finding_set(ret, VERDICT_OK, "%s",
			    strstr(modes, "[integrity]") ? "integrity" : "none");
}

static void count_cycles(void)
{
	struct perf_value reading = { 0 };
	int fd;

	/* If perf events are forbidden altogether, this ends the check with that reason. */
	event_open(on_cpu(), EVENT_DISABLED);
	if (!lab_has_pmu())
		skip("none, as in many virtual machines: cgperfd counts only software events");

	/* If the PMU is multiplexing many events, this one may wait long for a counter. */
	fd = event_open(on_cpu(), EVENT_CYCLES);
	for (int i = 0; i < 50 && reading.running < NSEC_PER_MSEC; i++) {
		spin(5 * NSEC_PER_MSEC);
		reading = event_read(fd);
	}
	if (reading.running == 0)
		skip("other events hold all counters of CPU %d", lab_cpu());

	if (reading.count > 0)
		observe("it counts cycles on CPU %d", lab_cpu());
	else
		observe("it takes events but counts nothing on CPU %d: see pmu-left-disabled, or "
			"the "
			"hypervisor's settings",
			lab_cpu());
	conclude(reading.count == 0);
}

static void check_pmu(struct finding *ret)
{
	lab_run(count_cycles, 60 * NSEC_PER_SEC, ret);
}

const struct prerequisite prerequisites[] = {
	{ "kernel", check_kernel },         { "btf", check_btf },
	{ "cgroup2", check_cgroup2 },       { "pmu", check_pmu },
	{ "privileges", check_privileges }, { "perf_event_paranoid", check_paranoid },
	{ "lockdown", check_lockdown },     { 0 },
};
