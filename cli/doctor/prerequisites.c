/* SPDX-License-Identifier: MIT */

#include <fcntl.h>
#include <linux/capability.h>
#include <mntent.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "cli/doctor/prerequisites.h"
#include "kernel/lab/event.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

DEFINE_CLEANUP(FILE *, endmntent)

static _printf_(3, 4) void state(struct finding *ret, enum verdict verdict, const char *format, ...)
{
	va_list ap;

	ret->verdict = verdict;
	va_start(ap, format);
	vsnprintf(ret->saw, sizeof(ret->saw), format, ap);
	va_end(ap);
}

static int read_line(const char *path, char *text, size_t size)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t n = fd < 0 ? -1 : read(fd, text, size - 1);

	if (n < 0)
		return -errno;
	text[n] = '\0';
	text[strcspn(text, "\n")] = '\0';
	return 0;
}

/* Capabilities count for perf and BPF only in the first user namespace, which maps every id. */
static bool in_user_namespace(void)
{
	char map[128];

	return read_line("/proc/self/uid_map", map, sizeof(map)) == 0 &&
	       !endswith(map, " 4294967295");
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
		state(ret, VERDICT_OK, "Linux %s on %s", system.release, system.machine);
	else
		state(ret, VERDICT_AFFECTED, "Linux %s is too old: cgperfd needs 5.10 or later",
		      system.release);
}

static void check_btf(struct finding *ret)
{
	if (access(BTF_PATH, F_OK) == 0)
		state(ret, VERDICT_OK, BTF_PATH);
	else
		state(ret, VERDICT_AFFECTED,
		      BTF_PATH ": %m; cgperfd needs a kernel with CONFIG_DEBUG_INFO_BTF");
}

static void check_cgroup2(struct finding *ret)
{
	_cleanup_(endmntentp) FILE *mounts = setmntent("/proc/self/mounts", "re");
	const struct mntent *entry;

	if (!mounts) {
		state(ret, VERDICT_SKIPPED, "cannot read /proc/self/mounts: %m");
		return;
	}
	while ((entry = getmntent(mounts)))
		if (streq(entry->mnt_type, "cgroup2")) {
			state(ret, VERDICT_OK, "mounted at %s", entry->mnt_dir);
			return;
		}
	state(ret, VERDICT_AFFECTED,
	      "not mounted: boot with systemd.unified_cgroup_hierarchy=1, or mount it");
}

static void check_privileges(struct finding *ret)
{
	if (capable(CAP_SYS_ADMIN))
		state(ret, VERDICT_OK, "CAP_SYS_ADMIN");
	else if (capable(CAP_BPF) && capable(CAP_PERFMON))
		state(ret, VERDICT_OK, "CAP_BPF and CAP_PERFMON");
	else
		state(ret, VERDICT_AFFECTED,
		      "these checks and cgperfd need CAP_BPF and CAP_PERFMON: run as root%s",
		      in_user_namespace() ? ", outside this user namespace" : "");
}

static void check_paranoid(struct finding *ret)
{
	char text[16];
	long level;

	if (read_line("/proc/sys/kernel/perf_event_paranoid", text, sizeof(text)) < 0) {
		state(ret, errno == ENOENT ? VERDICT_AFFECTED : VERDICT_SKIPPED,
		      "cannot read kernel.perf_event_paranoid: %m; cgperfd needs a kernel with "
		      "CONFIG_PERF_EVENTS");
		return;
	}

	/* Levels above 2 are Debian's and Ubuntu's. Mainline takes them for 2, so try it. */
	level = strtol(text, NULL, 10);
	if (level <= 2) {
		state(ret, VERDICT_OK, "%ld, at which CAP_PERFMON is enough", level);
	} else {
		_cleanup_close_ int fd = event_try(on_task(0), EVENT_DISABLED, -1);

		if (fd == -EACCES)
			state(ret, VERDICT_AFFECTED,
			      "%ld, which takes CAP_SYS_ADMIN: run as root, or set it to 2", level);
		else
			state(ret, VERDICT_OK, "%ld, which on Debian takes CAP_SYS_ADMIN", level);
	}
}

static void check_lockdown(struct finding *ret)
{
	char modes[128];

	if (read_line("/sys/kernel/security/lockdown", modes, sizeof(modes)) < 0)
		state(ret, errno == ENOENT ? VERDICT_OK : VERDICT_SKIPPED, "%s",
		      errno == ENOENT ? "none is shown in /sys/kernel/security" : strerror(errno));
	else if (strstr(modes, "[confidentiality]"))
		state(ret, VERDICT_OK,
		      "confidentiality: BPF may not copy kernel memory, which cgperfd does "
		      "without");
	else
		state(ret, VERDICT_OK, "%s", strstr(modes, "[integrity]") ? "integrity" : "none");
}

static void count_cycles(void)
{
	struct reading reading = { 0 };
	int fd;

	/* Where perf is forbidden altogether, this says so. */
	event_open(on_cpu(), EVENT_DISABLED);
	if (!lab_has_pmu())
		skip("none, as in many virtual machines: cgperfd counts only software events");

	/* Behind many other events, its turn can take a while to come. */
	fd = event_open(on_cpu(), EVENT_CYCLES);
	for (int i = 0; i < 50 && reading.running < NSEC_PER_MSEC; i++) {
		spin(5 * NSEC_PER_MSEC);
		reading = event_read(fd);
	}
	if (reading.running == 0)
		skip("other events hold all counters of CPU %d", lab_cpu());

	if (reading.count > 0)
		saw("it counts cycles on CPU %d", lab_cpu());
	else
		saw("it takes events but counts nothing on CPU %d: see pmu-left-disabled, or the "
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
