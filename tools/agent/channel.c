/* SPDX-License-Identifier: MIT */

#include <fcntl.h>
#include <glob.h>

#include "common/log.h"
#include "tools/agent/channel.h"

#define RETRY_USEC 10000

static int port = -1;

int channel_open(void)
{
	for (;;) {
		glob_t found = {};

		if (glob("/dev/vport*p1", 0, NULL, &found) == 0)
			port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
		globfree(&found);
		if (port >= 0)
			return port;
		usleep(RETRY_USEC);
	}
}

void channel_send(enum frame_type type, uint32_t id, uint32_t arg, const void *data, size_t size)
{
	_cleanup_(buffer_clear) struct buffer b = {};
	struct frame frame = { type, id, arg, size };

	buffer_append(&b, &frame, sizeof(frame));
	if (size > 0)
		buffer_append(&b, data, size);

	for (size_t sent = 0; sent < b.size || b.failed;) {
		ssize_t n = b.failed ? -1 : write(port, b.data + sent, b.size - sent);

		/* Better the kernel's panic at the death of init than output with a hole in it. */
		if (n < 0) {
			log_error_errno(errno, "cannot write to the host: %m");
			exit(EXIT_FAILURE);
		}
		sent += n;
	}
}

static int read_all(void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = read(port, (char *)data + done, size - done);

		if (n < 0)
			return negative_errno(errno);
		/* The port reads as empty until the kernel has heard that the host is there. */
		if (n == 0)
			usleep(RETRY_USEC);
		done += n;
	}
	return 0;
}

int channel_receive(struct frame *ret_frame, struct buffer *data)
{
	char *room;
	int r;

	r = read_all(ret_frame, sizeof(*ret_frame));
	if (r < 0)
		return r;

	buffer_clear(data);
	room = buffer_reserve(data, ret_frame->size);
	if (!room)
		return -ENOMEM;
	r = read_all(room, ret_frame->size);
	if (r < 0)
		return r;
	buffer_commit(data, ret_frame->size);
	return 0;
}
