/* SPDX-License-Identifier: MIT */
#pragma once

#include <poll.h>

#include "common/buffer.h"

/* A process or a connection whose input and output are relayed to the host. */
struct stream {
	struct stream *next;
	uint32_t id;
	pid_t pid;  /* 0 once it has ended, and for a connection */
	int fds[3]; /* our ends of its standard input, output and error */
	struct buffer input;
	bool is_socket, input_ended, awaited;
};

/* These two tell the host that the stream has started. */
int stream_new_process(uint32_t id, const char *command, uint32_t terminal_size,
		       struct stream **ret_stream);
int stream_new_connection(uint32_t id, uint16_t port, const char *path, struct stream **ret_stream);
void stream_free(struct stream *s);
DEFINE_CLEANUP(struct stream *, stream_free)

void stream_add_input(struct stream *s, const void *data, size_t size);
void stream_signal(struct stream *s, int number);
void stream_exited(struct stream *s, int wait_status);

void stream_prepare_poll(const struct stream *s, struct pollfd fds[3]);
void stream_dispatch(struct stream *s, const struct pollfd fds[3]);
bool stream_is_finished(const struct stream *s);
