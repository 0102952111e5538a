/* SPDX-License-Identifier: MIT */

/*
 * print-events EVENTS...
 *
 * Prints a line of JSON for each argument: its attributes under the names that `perf stat -vv`
 * uses, in a list that is empty if it is refused. It opens no event. Like perf, it takes
 * $SYSFS_PATH for /sys.
 */

#include "common/log.h"
#include "daemon/event/parse.h"

static void print_attr(const struct perf_event_attr *attr)
{
#define FIELD(name) printf("\"" #name "\": %llu, ", (unsigned long long)attr->name)
	putchar('{');
	FIELD(config);
	FIELD(config1);
	FIELD(config2);
	FIELD(exclude_user);
	FIELD(exclude_kernel);
	FIELD(exclude_hv);
	FIELD(exclude_idle);
	FIELD(exclude_host);
	FIELD(exclude_guest);
	FIELD(pinned);
	FIELD(exclusive);
	FIELD(precise_ip);
	printf("\"type\": %u}", attr->type);
#undef FIELD
}

static void print_events(struct pmu_registry *pmus, const char *text)
{
	_cleanup_(event_list_clear) struct event_list list = { 0 };
	struct event_error error = { 0 };
	const char *separator = "";

	if (event_list_parse(&list, pmus, text, &error) < 0)
		log_error("%s: %s", text, error.message ?: "out of memory");
	free(error.message);

	putchar('[');
	for (size_t i = 0; i < list.n_specs; i++)
		for (size_t j = 0; j < list.specs[i].n_bindings; j++) {
			fputs(separator, stdout);
			print_attr(&list.specs[i].bindings[j].attr);
			separator = ", ";
		}
	puts("]");
}

int main(int argc, char **argv)
{
	_cleanup_(pmu_registry_freep) struct pmu_registry *pmus = NULL;
	int r = pmu_registry_new(getenv("SYSFS_PATH") ?: "/sys", &pmus);

	if (r < 0) {
		log_error_errno(r, "cannot read the PMUs: %m");
		return EXIT_FAILURE;
	}

	for (int i = 1; i < argc; i++)
		print_events(pmus, argv[i]);
	return EXIT_SUCCESS;
}
