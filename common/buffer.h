/* SPDX-License-Identifier: MIT */
#pragma once

#include <stdarg.h>

#include "common/util.h"

/*
 * A growing string of bytes, with a NUL after them. A zeroed struct is an empty buffer. Running
 * out of memory sets `failed` and turns later appends into no-ops, so that a caller checks once,
 * at the end.
 */
struct buffer {
	char *data;
	size_t size, capacity;
	bool failed;
};

void buffer_clear(struct buffer *b);

/* Returns room for n more bytes, or NULL. buffer_commit() says how many of them were used. */
char *buffer_reserve(struct buffer *b, size_t n);
void buffer_commit(struct buffer *b, size_t n);

void buffer_append(struct buffer *b, const void *data, size_t n);
void buffer_put_u64(struct buffer *b, uint64_t value);
void buffer_printf(struct buffer *b, const char *format, ...) _printf_(2, 3);
void buffer_vprintf(struct buffer *b, const char *format, va_list ap) _printf_(2, 0);

static inline void buffer_puts(struct buffer *b, const char *s)
{
	buffer_append(b, s, strlen(s));
}

static inline void buffer_putc(struct buffer *b, char c)
{
	buffer_append(b, &c, 1);
}

/* Removes the first n bytes. */
void buffer_consume(struct buffer *b, size_t n);

/* Hands the contents over as a string and empties the buffer. NULL if memory ran out. */
char *buffer_take(struct buffer *b);
