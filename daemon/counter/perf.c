/* SPDX-License-Identifier: MIT */

/* Opens groups of events, for good or on trial, and reads them. */

#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "common/log.h"
#include "daemon/counter/perf.h"

const struct perf_event_attr perf_cpu_clock = {
	.type = PERF_TYPE_SOFTWARE,
	.config = PERF_COUNT_SW_CPU_CLOCK,
};

const struct perf_event_attr perf_task_clock = {
	.type = PERF_TYPE_SOFTWARE,
	.config = PERF_COUNT_SW_TASK_CLOCK,
};

static struct perf_event_attr member_attr(const struct perf_event_attr *const *attrs, size_t n,
					  size_t i, bool trial)
{
	struct perf_event_attr attr = *attrs[i];

	attr.size = sizeof(attr);
	attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr.pinned = attr.exclusive = 0;
	if (i > 0)
		return attr;

	/*
	 * No exec ever starts a CPU-wide event. But without the flag Arm's driver leaves a disabled
	 * leader out of its check, and accepts a group that is one too big.
	 */
	attr.disabled = attr.enable_on_exec = trial;
	for (size_t member = 0; member < n; member++) {
		attr.pinned |= attrs[member]->pinned;
		attr.exclusive |= attrs[member]->exclusive;
	}
	return attr;
}

static int open_group(const struct perf_event_attr *const *attrs, size_t n, unsigned cpu,
		      bool trial, int *fds)
{
	for (size_t i = 0; i < n; i++) {
		struct perf_event_attr attr = member_attr(attrs, n, i, trial);

		fds[i] = (int)syscall(SYS_perf_event_open, &attr, -1, (int)cpu, i > 0 ? fds[0] : -1,
				      PERF_FLAG_FD_CLOEXEC);
		if (fds[i] < 0) {
			int r = negative_errno(errno);

			perf_close_group(fds, i);
			return r;
		}
	}
	return 0;
}

/* Starting them later would meet the kernel's fault inactive-cpu-context. */
int perf_open_group(const struct perf_event_attr *const *attrs, size_t n, unsigned cpu, int *fds)
{
	return open_group(attrs, n, cpu, false, fds);
}

int perf_start_group(int leader_fd)
{
	return ioctl(leader_fd, PERF_EVENT_IOC_ENABLE, 0) < 0 ? negative_errno(errno) : 0;
}

void perf_stop_group(int leader_fd)
{
	(void)ioctl(leader_fd, PERF_EVENT_IOC_DISABLE, PERF_IOC_FLAG_GROUP);
}

void perf_close_group(const int *fds, size_t n)
{
	while (n > 0)
		close(fds[--n]);
}

int perf_try_group(const struct perf_event_attr *const *attrs, size_t n, unsigned cpu)
{
	int fds[MAX_EVENTS];
	int r = open_group(attrs, n, cpu, true, fds);

	if (r >= 0)
		perf_close_group(fds, n);
	return r;
}

int perf_read(int fd, struct perf_value *ret)
{
	struct perf_value reading;
	ssize_t n = read(fd, &reading, sizeof(reading));

	if (n != sizeof(reading))
		return n < 0 ? negative_errno(errno) : -ENODATA;
	*ret = reading;
	return 0;
}

int perf_get_id(int fd, uint64_t *ret)
{
	return ioctl(fd, PERF_EVENT_IOC_ID, ret) < 0 ? negative_errno(errno) : 0;
}

bool perf_error_is_shortage(int error)
{
	return error == -EMFILE || error == -ENFILE || error == -ENOMEM;
}

unsigned perf_cpu_for(const struct event_binding *binding, const struct cpuset *cpus)
{
	const struct cpuset *own = binding->pmu ? pmu_cpus(binding->pmu) : NULL;

	CPUSET_FOREACH(cpu, cpus)
		if (!own || cpuset_has(own, cpu))
			return cpu;
	return MAX_CPUS;
}

int perf_try_event(const struct event_spec *spec, const struct cpuset *cpus)
{
	int r = -ENOENT;

	for (size_t i = 0; i < spec->n_bindings; i++) {
		const struct event_binding *binding = &spec->bindings[i];
		const struct perf_event_attr *attr = &binding->attr;
		bool uncore = spec->kind == EVENT_UNCORE;
		unsigned cpu = perf_cpu_for(binding, uncore ? pmu_cpus(binding->pmu) : cpus);

		/* A core type that is offline may yet come back. */
		r = cpu < MAX_CPUS ? perf_try_group(&attr, 1, cpu) : 0;
		if (r >= 0 || perf_error_is_shortage(r))
			break;
	}
	return r;
}
