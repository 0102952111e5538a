/* SPDX-License-Identifier: MIT */

/*
 * Calls each function of the first release's libcgperf, and prints each member of each result as a
 * line NAME=VALUE. A member that has moved, or a constant that has changed, then shows.
 *
 * Usage: print-api TARGET COMMAND. The shell command runs between two readings of the target.
 */

#include <cgperf.h>
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define TEXT(prefix, object, member) \
	printf("%s.%s=%s\n", prefix, #member, (object)->member ? (object)->member : "")
#define NUMBER(prefix, object, member) \
	printf("%s.%s=%" PRId64 "\n", prefix, #member, (int64_t)(object)->member)

static struct cgperf *connection;

static void check(int r)
{
	if (r < 0)
		errx(1, "error %d: %s", r, cgperf_error_message(connection));
}

static void print_counter(const char *prefix, const struct cgperf_counter *counter)
{
	printf("%s.counted=%d\n", prefix, counter->state == CGPERF_COUNTED);
	printf("%s.not_supported=%d\n", prefix, counter->state == CGPERF_NOT_SUPPORTED);
	NUMBER(prefix, counter, value);
	NUMBER(prefix, counter, raw);
	NUMBER(prefix, counter, enabled_ns);
	NUMBER(prefix, counter, running_ns);
}

static void print_cgroup(const struct cgperf_cgroup *cgroup)
{
	const char *prefix = cgroup->kind;

	NUMBER(prefix, cgroup, id);
	TEXT(prefix, cgroup, path);
	NUMBER(prefix, cgroup, removed);
	TEXT(prefix, cgroup, unit);
	NUMBER(prefix, cgroup, n_cpus);
	if (cgroup->pod) {
		TEXT(prefix, cgroup->pod, uid);
		TEXT(prefix, cgroup->pod, name);
		TEXT(prefix, cgroup->pod, pod_namespace);
	}
	if (cgroup->container) {
		TEXT(prefix, cgroup, container->runtime);
		TEXT(prefix, cgroup, container->id);
		TEXT(prefix, cgroup, container->name);
		TEXT(prefix, cgroup, container->image);
		TEXT(prefix, cgroup, container->pod);
		TEXT(prefix, cgroup, container->pod_namespace);
	}
}

static void print_difference(const char *target, const char *command)
{
	const struct cgperf_read_options options =
		CGPERF_READ_OPTIONS(.flags = CGPERF_READ_RECURSIVE | CGPERF_READ_PER_CPU |
					     CGPERF_READ_BY_PATH | CGPERF_READ_ALLOW_MISSING |
					     CGPERF_READ_NO_IDLE,
				    .targets = (const char *[]){ target, "/missing", NULL },
				    .events = (const char *[]){ "page-faults", "cache-misses",
								NULL });
	struct cgperf_reading *before, *after, *difference;
	const struct cgperf_cgroup *top;

	check(cgperf_read(connection, &options, &before));
	if (system(command) != 0) /* NOLINT(cert-env33-c): running it is the point. */
		errx(1, "%s failed", command);
	check(cgperf_read(connection, &options, &after));
	check(cgperf_reading_diff(before, after, &difference));

	NUMBER("before", before, time_ns);
	NUMBER("after", after, time_ns);
	NUMBER("difference", difference, elapsed_ns);
	NUMBER("difference", difference, n_events);
	TEXT("difference", difference, events[1]);
	for (size_t i = 0; i < difference->n_cgroups; i++)
		print_cgroup(difference->cgroups[i]);

	top = difference->cgroups[0];
	print_counter("faults", &top->counters[0]);
	print_counter("misses", &top->counters[1]);
	for (size_t i = 0; i < top->n_cpus; i++)
		printf("faults.cpu%u=%" PRIu64 "\n", top->cpus[i]->cpu,
		       top->cpus[i]->counters[0].value);
	fputs("json=", stdout);
	check(cgperf_reading_write_json(difference, stdout));

	cgperf_reading_free(difference);
	cgperf_reading_free(after);
	cgperf_reading_free(before);
}

static void print_machine(void)
{
	struct cgperf_reading *reading;

	check(cgperf_read(connection, NULL, &reading));
	for (size_t i = 0; i < reading->n_cgroups; i++)
		if (reading->cgroups[i]->unit)
			print_cgroup(reading->cgroups[i]);
	print_counter("idle", &reading->idle[0]);
	print_counter("lost", &reading->lost[0]);
	NUMBER("machine", reading, n_uncore);
	TEXT("uncore", reading->uncore[1], event);
	TEXT("uncore", reading->uncore[1], pmu);
	NUMBER("uncore", reading->uncore[1], socket);
	NUMBER("uncore", reading->uncore[1], scale);
	TEXT("uncore", reading->uncore[1], unit);
	print_counter("uncore", &reading->uncore[1]->counter);
	cgperf_reading_free(reading);

	printf("missing.enoent=%d\n",
	       cgperf_read(connection,
			   &CGPERF_READ_OPTIONS(.targets = (const char *[]){ "/missing", NULL }),
			   &reading) == -ENOENT);
	printf("missing.message=%s\n", cgperf_error_message(connection));
}

static void print_event(const char *prefix, const struct cgperf_event *event)
{
	TEXT(prefix, event, name);
	TEXT(prefix, event, kind);
	NUMBER(prefix, event, supported);
	TEXT(prefix, event, reason);
	NUMBER(prefix, event, configured);
	NUMBER(prefix, event, users);
	NUMBER(prefix, event, group);
	TEXT(prefix, event, unit);
}

static void print_status(void)
{
	struct cgperf_status *status;

	check(cgperf_get_status(connection, &status));
	TEXT("status", status, json);
	TEXT("status", status, version);
	NUMBER("status", status, pid);
	TEXT("status", status, kernel);
	NUMBER("status", status, uptime_ns);
	NUMBER("status", status, pmu);
	TEXT("status", status, time_source);
	TEXT("status", status, cgroup_root);
	TEXT("status", status, cpus);
	TEXT("status", status, excluded_cpus);
	NUMBER("status", status, cgroups);
	NUMBER("status", status, removed_cgroups);
	NUMBER("status", status, clients);
	NUMBER("status", status, n_events);
	print_event("configured", status->events[0]);
	NUMBER("status", status, max_events);
	NUMBER("status", status, read_errors);
	NUMBER("status", status, overflows);
	NUMBER("status", status, lost_notifications);
	NUMBER("status", status, rescans);
	NUMBER("status", status, untracked_cgroups);
	NUMBER("status", status, max_cgroups);
	NUMBER("status", status, has_health);
	cgperf_status_free(status);
}

static void print_available_event(void)
{
	struct cgperf_event_list *list;

	check(cgperf_list_events(connection, "page-faults", &list));
	TEXT("available", list->events[0], name);
	TEXT("available", list->events[0], aliases[0]);
	TEXT("available", list->events[0], category);
	NUMBER("available", list->events[0], supported);
	NUMBER("available", list->events[0], counting);
	cgperf_event_list_free(list);
}

int main(int argc, char **argv)
{
	struct cgperf_events *added;
	Dl_info library;

	if (argc != 3)
		errx(2, "usage: print-api TARGET COMMAND");
	if (!dladdr(dlsym(RTLD_DEFAULT, "cgperf_new"), &library))
		errx(1, "cannot tell which library this is");
	TEXT("library", &library, dli_fname);

	if (cgperf_new(NULL, &connection) < 0)
		errx(1, "out of memory");
	cgperf_set_timeout(connection, 0);
	check(cgperf_connect(connection));
	check(cgperf_add_events(connection, "cache-misses", &added));
	print_event("added", added->events[0]);
	cgperf_events_free(added);

	print_difference(argv[1], argv[2]);
	check(cgperf_remove_events(connection, NULL));
	print_machine();
	print_status();
	print_available_event();
	cgperf_free(connection);
	return 0;
}
