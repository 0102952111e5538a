/* SPDX-License-Identifier: MIT */

/*
 * Prints what each target has counted, once a second, until standard input ends.
 *
 *	cc -o watch watch.c $(pkg-config --cflags --libs libcgperf)
 *	./watch system.slice web
 */

#include <cgperf.h>
#include <err.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

static void print_interval(const struct cgperf_reading *before, const struct cgperf_reading *after)
{
	struct cgperf_reading *delta;

	if (cgperf_reading_diff(before, after, &delta) < 0)
		errx(1, "out of memory");

	for (size_t i = 0; i < delta->n_cgroups; i++) {
		const struct cgperf_cgroup *cgroup = delta->cgroups[i];

		printf("%s", cgroup->path);
		for (size_t j = 0; j < delta->n_events; j++)
			if (cgroup->counters[j].state == CGPERF_COUNTED)
				printf(" %s=%" PRIu64, delta->events[j], cgroup->counters[j].value);
		puts(cgroup->losses > 0 ? " (incomplete)" : "");
	}
	fflush(stdout);
	cgperf_reading_free(delta);
}

int main(int argc, char **argv)
{
	const struct cgperf_read_options options =
		CGPERF_READ_OPTIONS(.targets = argc > 1 ? (const char *const *)argv + 1 : NULL);
	struct cgperf_reading *last = NULL, *next;
	struct cgperf *c;
	char input[256];

	if (cgperf_new(NULL, &c) < 0)
		errx(1, "out of memory");
	if (cgperf_connect(c) < 0 || cgperf_watch(c, &options, 1000) < 0)
		errx(1, "%s", cgperf_error_message(c));

	for (;;) {
		struct pollfd fds[] = { { cgperf_get_fd(c), POLLIN, 0 },
					{ STDIN_FILENO, POLLIN, 0 } };

		if (poll(fds, 2, -1) < 0)
			err(1, "poll");
		if (fds[1].revents && read(STDIN_FILENO, input, sizeof(input)) <= 0)
			break;
		if (!fds[0].revents)
			continue;

		if (cgperf_next_reading(c, &next) < 0)
			errx(1, "%s", cgperf_error_message(c));
		if (last)
			print_interval(last, next);
		cgperf_reading_free(last);
		last = next;
	}

	cgperf_reading_free(last);
	cgperf_free(c);
	return 0;
}
