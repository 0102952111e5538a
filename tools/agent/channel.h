/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/buffer.h"

/* The serial port to the host. tools/channel.py is its other end. */

/* The host chooses the id of a request, and gets one FRAME_DONE or FRAME_FAILED for it. */
enum frame_type {
	FRAME_EXEC = 1,    /* arg: rows << 16 | columns of a terminal, or 0; a shell command */
	FRAME_CONNECT,     /* arg: a TCP port on loopback, or 0; the path of a Unix socket */
	FRAME_PUT,         /* arg: the mode; a path, NUL, and the contents or a link's target */
	FRAME_CLOCK,       /* arg: seconds since 1970 */
	FRAME_BRAKE,       /* see idle_timeout() */
	FRAME_SWITCH_ROOT, /* a mount point */
	FRAME_HAND_OVER,   /* the program that is to be process 1 */
	FRAME_SETENV,      /* for later commands: a name, NUL, and a value */

	/* About an earlier request, and not answered. */
	FRAME_INPUT,  /* data; none means end of file */
	FRAME_SIGNAL, /* arg: the signal for a process group; a socket is closed */
	FRAME_AWAIT,  /* the host does nothing until this process ends */

	/* To the host. */
	FRAME_READY,
	FRAME_STARTED, /* arg: the process id */
	FRAME_STDOUT,
	FRAME_STDERR,
	FRAME_DONE,   /* arg: the exit status, as a shell gives it */
	FRAME_FAILED, /* arg: an errno */
};

struct frame {
	uint32_t type, id, arg, size;
};

/* Waits for the port to appear, and returns its descriptor. */
int channel_open(void);
void channel_send(enum frame_type type, uint32_t id, uint32_t arg, const void *data, size_t size);

/* Waits for the rest of a frame, whose data replaces that in `data`. */
int channel_receive(struct frame *ret_frame, struct buffer *data);
