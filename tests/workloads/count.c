/* SPDX-License-Identifier: MIT */

/* The reference: plain perf events, read with read(). */

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#define MAX_EVENTS 64
#define MAX_CPUS 256

struct scope {
	int cgroup, cpu; /* -1 for any */
	bool task, pinned;
};

struct event {
	const char *name;
	int fds[MAX_CPUS];
	size_t n_fds;
};

static const struct {
	const char *name;
	uint32_t type, config;
} known[] = {
	{ "cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK },
	{ "task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK },
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES },
	{ "cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS },
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES },
};

static uint64_t parse_hex(const char *text)
{
	char *end;
	uint64_t value = strtoull(text, &end, 16);

	if (end == text || *end)
		errx(2, "%s is not a hexadecimal number", text);
	return value;
}

/* A PMU's name, or its type as a number. */
static uint32_t parse_type(const char *pmu)
{
	char path[PATH_MAX], text[16] = "";
	int fd;

	if (isdigit(*pmu))
		return (uint32_t)parse_number(pmu);
	snprintf(path, sizeof(path), "/sys/bus/event_source/devices/%s/type", pmu);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		err(1, "cannot read %s", path);
	close(fd);
	text[strcspn(text, "\n")] = '\0';
	return (uint32_t)parse_number(text);
}

/* These are perf's letters, but for `s`, which makes it a sampling event. */
static void apply_modifiers(struct perf_event_attr *attr, const char *letters)
{
	if (letters[strspn(letters, "ukHIps")])
		errx(2, "unknown modifier in %s", letters);
	if (strpbrk(letters, "uk")) {
		attr->exclude_user = !strchr(letters, 'u');
		attr->exclude_kernel = !strchr(letters, 'k');
		attr->exclude_hv = true;
	}
	attr->exclude_guest = strchr(letters, 'H') != NULL;
	attr->exclude_idle = strchr(letters, 'I') != NULL;
	attr->precise_ip = strchr(letters, 'p') != NULL;
	attr->sample_period = strchr(letters, 's') ? INT32_MAX : 0;
}

/* A name from the table, rHEX or PMU/HEX, then perhaps a colon and modifiers. */
static struct perf_event_attr parse_event(const char *text)
{
	char *modifier = strdupa(text), *name = strsep(&modifier, ":");
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_RAW,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
	};

	apply_modifiers(&attr, modifier ?: "");
	for (size_t i = 0; i < sizeof(known) / sizeof(known[0]); i++)
		if (strcmp(name, known[i].name) == 0) {
			attr.type = known[i].type;
			attr.config = known[i].config;
			return attr;
		}
	if (strchr(name, '/'))
		attr.type = parse_type(strsep(&name, "/"));
	else if (*name++ != 'r')
		errx(2, "unknown event %s", text);
	attr.config = parse_hex(name);
	return attr;
}

static void open_event(struct event *e, const struct event *leader, const struct scope *scope)
{
	struct perf_event_attr attr = parse_event(e->name);
	unsigned long flags =
		PERF_FLAG_FD_CLOEXEC | (scope->cgroup >= 0 ? PERF_FLAG_PID_CGROUP : 0);
	int first = scope->cpu, last = scope->cpu;

	attr.pinned = scope->pinned && !leader;
	/* This process never execs, so only its child counts. */
	attr.inherit = scope->task;
	attr.disabled = attr.enable_on_exec = scope->task && !leader;
	if (!scope->task && scope->cpu < 0) {
		first = 0;
		last = (int)sysconf(_SC_NPROCESSORS_CONF) - 1;
	}
	if (last - first >= MAX_CPUS)
		errx(1, "too many CPUs");

	for (int cpu = first; cpu <= last; cpu++) {
		int pid = scope->task ? 0 : scope->cgroup;
		int group = leader && e->n_fds < leader->n_fds ? leader->fds[e->n_fds] : -1;
		int fd = (int)syscall(SYS_perf_event_open, &attr, pid, cpu, group, flags);

		if (fd >= 0)
			e->fds[e->n_fds++] = fd;
		else if (errno != ENODEV || first == last) /* but for an offline CPU */
			err(1, "cannot open %s", e->name);
	}
}

static void print_events(const struct event *events, size_t n)
{
	uint64_t totals[MAX_EVENTS][3] = {};

	for (size_t i = 0; i < n; i++)
		for (size_t j = 0; j < events[i].n_fds; j++) {
			uint64_t values[3];

			if (read(events[i].fds[j], values, sizeof(values)) != sizeof(values))
				errx(1, "cannot read %s", events[i].name);
			for (size_t k = 0; k < 3; k++)
				totals[i][k] += values[k];
		}

	for (size_t i = 0; i < n; i++)
		printf("%s\"%s\": {\"raw\": %" PRIu64 ", \"enabled_ns\": %" PRIu64
		       ", \"running_ns\": %" PRIu64 "}",
		       i == 0 ? "{" : ", ", events[i].name, totals[i][0], totals[i][1],
		       totals[i][2]);
	puts("}");
	fflush(stdout);
}

/* Its output goes to standard error, which leaves standard output to the counts. */
static int run_command(char **command)
{
	pid_t pid = fork();
	int status;

	if (pid == 0) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		execvp(command[0], command);
		err(127, "%s", command[0]);
	}
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		err(1, "cannot run %s", command[0]);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static char **parse_scope(char **args, struct scope *scope)
{
	for (; args[0] && args[1] && args[0][0] == '-'; args++) {
		if (strcmp(args[0], "-t") == 0)
			scope->task = true;
		else if (strcmp(args[0], "-P") == 0)
			scope->pinned = true;
		else if (strcmp(args[0], "-C") == 0)
			scope->cpu = (int)parse_number(*++args);
		else if (strcmp(args[0], "-G") == 0)
			scope->cgroup = cgroup_open(*++args);
		else
			errx(2, "unknown option %s", args[0]);
	}
	return args;
}

int command_count(char **args)
{
	static struct event events[MAX_EVENTS];
	struct scope scope = { .cgroup = -1, .cpu = -1 };
	size_t n = 0;
	char *list;
	int status;

	args = parse_scope(args, &scope);
	if (!args[0])
		errx(2, "no events");
	/* A plus sign joins events into a group. */
	for (list = *args++; list;) {
		char *group = strsep(&list, ",");

		for (size_t leader = n; group; n++) {
			if (n == MAX_EVENTS)
				errx(2, "too many events");
			events[n].name = strsep(&group, "+");
			open_event(&events[n], n > leader ? &events[leader] : NULL, &scope);
		}
	}

	if (args[0] && strcmp(args[0], "--") == 0)
		args++;
	if (args[0]) {
		status = run_command(args);
		print_events(events, n);
		return status;
	}
	while (await_line())
		print_events(events, n);
	return 0;
}
