/* SPDX-License-Identifier: MIT */

/*
 * Prints the instructions per cycle, over one second, of each target on the command line, or of
 * every cgroup that ran.
 *
 *     cc -o ipc ipc.c $(pkg-config --cflags --libs libcgperf)
 *     ./ipc system.slice web
 */

#include <cgperf.h>
#include <ctype.h>
#include <unistd.h>

static void print_ipc(const struct cgperf_cgroup *cgroup)
{
	struct cgperf_counter cycles = cgroup->counters[0], instructions = cgroup->counters[1];

	if (cycles.state == CGPERF_NOT_SUPPORTED || instructions.state == CGPERF_NOT_SUPPORTED)
		printf("<not supported> ");
	else if (cycles.state != CGPERF_COUNTED || instructions.state != CGPERF_COUNTED)
		printf("<not counted> ");
	else if (cycles.value > 0)
		printf("%.2f ", (double)instructions.value / (double)cycles.value);
	else
		return;

	/* Whoever made the cgroup chose its name. */
	for (const char *p = cgroup->path; *p; p++)
		putchar(isprint((unsigned char)*p) ? *p : '?');
	putchar('\n');
}

int main(int argc, char **argv)
{
	const struct cgperf_read_options options =
		CGPERF_READ_OPTIONS(.flags = CGPERF_READ_BY_PATH | CGPERF_READ_NO_IDLE,
				    .targets = argc > 1 ? (const char *const *)argv + 1 : NULL,
				    .events = (const char *[]){ "cycles", "instructions", NULL });
	struct cgperf_reading *before = NULL, *after = NULL, *delta = NULL;
	struct cgperf *c;
	int status = 1;

	if (cgperf_new(NULL, &c) < 0)
		return 1;

	if (cgperf_connect(c) < 0 || cgperf_add_events(c, "{cycles,instructions}", NULL) < 0 ||
	    cgperf_read(c, &options, &before) < 0 || sleep(1) > 0 ||
	    cgperf_read(c, &options, &after) < 0)
		fprintf(stderr, "%s\n", cgperf_error_message(c));
	else if (cgperf_reading_diff(before, after, &delta) == 0)
		status = 0;

	for (size_t i = 0; delta && i < delta->n_cgroups; i++)
		print_ipc(delta->cgroups[i]);

	cgperf_reading_free(delta);
	cgperf_reading_free(after);
	cgperf_reading_free(before);
	cgperf_free(c);
	return status;
}
