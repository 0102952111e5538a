/* SPDX-License-Identifier: MIT */

/* Reads the targets N times, over one connection. */

#include <err.h>

#include "cgperf.h"
#include "common/util.h"

int main(int argc, char **argv)
{
	const struct cgperf_read_options options =
		CGPERF_READ_OPTIONS(.targets = (const char *const *)argv + 2);
	struct cgperf *c;

	if (argc < 3)
		errx(EXIT_USAGE, "usage: read-loop N TARGET...");
	if (cgperf_new(NULL, &c) < 0)
		errx(EXIT_FAILURE, "out of memory");

	for (long n = strtol(argv[1], NULL, 10); n > 0; n--) {
		struct cgperf_reading *reading;

		if (cgperf_connect(c) < 0 || cgperf_read(c, &options, &reading) < 0)
			errx(EXIT_FAILURE, "%s", cgperf_error_message(c));
		if (reading->n_cgroups != (size_t)argc - 2)
			errx(EXIT_FAILURE, "the reading has %zu cgroups", reading->n_cgroups);
		cgperf_reading_free(reading);
	}
	cgperf_free(c);
	return 0;
}
