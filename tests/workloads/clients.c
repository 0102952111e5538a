/* SPDX-License-Identifier: MIT */

/* Clients of the daemon's socket that have to run inside the guest. */

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "tests/workloads/workload.h"

static int connect_to(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		err(1, "cannot connect to %s", path);
	return fd;
}

int command_call(char **args)
{
	int fd = connect_to(args[0]);
	FILE *reply = fdopen(fd, "r");

	if (!reply || send(fd, args[1], strlen(args[1]) + 1, 0) < 0)
		err(1, "cannot call");
	for (int c; (c = getc(reply)) > 0;)
		putchar(c);
	return 0;
}

/*
 * In turn they never read their replies, stop in the middle of a long message, and talk nonsense.
 */
int command_bad_clients(char **args)
{
	static const char read_all[] = "{\"method\":\"io.cgperf.Counters.Read\"}";
	static char blanks[100000];
	uint64_t n = parse_number(args[1]);
	bool idle = args[2] != NULL;

	memset(blanks, ' ', sizeof(blanks));
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4096, 4096 });

	for (uint64_t i = 0; i < n; i++) {
		int fd = connect_to(args[0]);

		if (idle)
			continue;

		/* The daemon may have hung up already, which is its right. */
		if (i % 3 == 0)
			for (int call = 0; call < 10; call++)
				send(fd, read_all, sizeof(read_all), MSG_NOSIGNAL);
		else if (i % 3 == 1)
			send(fd, blanks, sizeof(blanks), MSG_NOSIGNAL);
		else
			send(fd, "\xff\xfe{{{", sizeof("\xff\xfe{{{"), MSG_NOSIGNAL);
	}

	puts("connected");
	fflush(stdout);
	await_line();
	return 0;
}
