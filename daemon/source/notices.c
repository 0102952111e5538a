/* SPDX-License-Identifier: MIT */

/* The kernel's Documentation/bpf/ringbuf.rst describes the memory that is mapped here. */

#include <linux/bpf.h>
#include <sched.h>
#include <stddef.h>
#include <sys/mman.h>

#include "daemon/source/notices.h"

/* The data is mapped twice in a row, so that no record wraps. */
static size_t producer_size(void)
{
	return (size_t)getpagesize() + 2 * (size_t)NOTICES_SIZE;
}

int notices_open(struct notices *n, int ring_buffer_fd)
{
	size_t page = (size_t)getpagesize();
	void *map = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, ring_buffer_fd, 0);

	if (map == MAP_FAILED)
		return -errno;
	n->consumer = map;
	n->next = *n->consumer;

	map = mmap(NULL, producer_size(), PROT_READ, MAP_SHARED, ring_buffer_fd, (off_t)page);
	if (map == MAP_FAILED)
		return -errno;
	n->producer = map;
	n->data = (const char *)map + page;
	return 0;
}

void notices_close(struct notices *n)
{
	if (n->consumer)
		munmap(n->consumer, (size_t)getpagesize());
	if (n->producer)
		munmap((void *)n->producer, producer_size());
	*n = (struct notices){ 0 };
}

/* The acquires here pair with the kernel's releases, when it reserves and commits a record. */
unsigned long notices_end(const struct notices *n)
{
	return __atomic_load_n(n->producer, __ATOMIC_ACQUIRE);
}

const struct notice *notices_next(struct notices *n, unsigned long end, const char **ret_name)
{
	const struct notice *notice;
	const char *header;
	uint32_t size;

	if (n->next == end)
		return NULL;

	header = n->data + n->next % NOTICES_SIZE;
	notice = (const struct notice *)(header + BPF_RINGBUF_HDR_SZ);

	/* Another CPU is copying it in. The notices behind it may be needed now, so wait. */
	while ((size = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE)) &
	       BPF_RINGBUF_BUSY_BIT)
		sched_yield();

	n->next += BPF_RINGBUF_HDR_SZ + roundup(size, 8);
	*ret_name = size > offsetof(struct notice, name) ? notice->name : NULL;
	return notice;
}

void notices_release(struct notices *n)
{
	__atomic_store_n(n->consumer, n->next, __ATOMIC_RELEASE);
}
