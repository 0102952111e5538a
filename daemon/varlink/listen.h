/* SPDX-License-Identifier: MIT */
#pragma once

/* The daemon's socket. A zeroed struct has none. */
struct listener {
	int fd;
	char *path; /* NULL if the socket is systemd's. */
};

/*
 * Takes the socket that systemd passed, if passed_fd is not negative, or else makes one at `path`.
 * Logs why it failed.
 */
int listener_open(struct listener *l, int passed_fd, const char *path);
void listener_close(struct listener *l);
