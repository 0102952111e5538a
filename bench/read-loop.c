/* SPDX-License-Identifier: MIT */

/* Reads one target N times, over one connection. */

#include <err.h>

#include "cgperf.h"
#include "common/util.h"

int main(int argc, char **argv)
{
	struct cgperf *c;

	if (argc != 3)
		errx(EXIT_USAGE, "usage: read-loop TARGET N");
	if (cgperf_new(NULL, &c) < 0)
		errx(EXIT_FAILURE, "out of memory");

	for (long n = strtol(argv[2], NULL, 10); n > 0; n--) {
		const char *targets[] = { argv[1], NULL };
		struct cgperf_reading *reading;

		if (cgperf_connect(c) < 0 ||
		    cgperf_read(c, &CGPERF_READ_OPTIONS(.targets = targets), &reading) < 0)
			errx(EXIT_FAILURE, "%s", cgperf_error_message(c));
		cgperf_reading_free(reading);
	}
	cgperf_free(c);
	return 0;
}
