/* SPDX-License-Identifier: MIT */
#pragma once

/* The addresses and sockets on which the exporter listens. */

#include "common/util.h"

#define LISTEN_DEFAULT_ADDRESS "127.0.0.1:9958"
#define LISTEN_MAX_SOCKETS 16

/* Listening sockets, none of which blocks. A zeroed struct has none. */
struct listeners {
	size_t n;
	int fds[LISTEN_MAX_SOCKETS];
};

struct address {
	char host[256]; /* Empty: every address, of both families. */
	char port[6];
};

/* HOST:PORT, [IPV6]:PORT or :PORT. Returns NULL, or what is wrong. */
const char *address_parse(const char *text, struct address *ret);

/* These two log what they listen on, or why they cannot. */
int listeners_open(struct listeners *listeners, const struct address *address);
int listeners_inherit(struct listeners *listeners);

void listeners_close(struct listeners *listeners);
