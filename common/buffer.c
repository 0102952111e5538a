/* SPDX-License-Identifier: MIT */

#include "common/buffer.h"

void buffer_clear(struct buffer *b)
{
	free(b->data);
	*b = (struct buffer){ 0 };
}

char *buffer_reserve(struct buffer *b, size_t n)
{
	if (b->failed)
		return NULL;

	if (n >= b->capacity - b->size) {
		size_t capacity = MAX(b->size + n + 1, MAX(2 * b->capacity, 64));
		char *data = n < SIZE_MAX / 2 ? realloc(b->data, capacity) : NULL;

		if (!data) {
			b->failed = true;
			return NULL;
		}
		b->data = data;
		b->capacity = capacity;
	}
	return b->data + b->size;
}

void buffer_commit(struct buffer *b, size_t n)
{
	b->size += n;
	b->data[b->size] = '\0';
}

void buffer_append(struct buffer *b, const void *data, size_t n)
{
	char *room = buffer_reserve(b, n);

	if (!room)
		return;
	if (n > 0)
		memcpy(room, data, n);
	buffer_commit(b, n);
}

/* A reading is mostly numbers, and printf() costs ten times this. */
void buffer_put_u64(struct buffer *b, uint64_t value)
{
	char digits[20];
	size_t start = sizeof(digits);

	do {
		digits[--start] = (char)('0' + value % 10);
		value /= 10;
	} while (value > 0);
	buffer_append(b, digits + start, sizeof(digits) - start);
}

void buffer_vprintf(struct buffer *b, const char *format, va_list ap)
{
	char *text;
	int n = vasprintf(&text, format, ap);

	if (n < 0) {
		b->failed = true;
		return;
	}
	buffer_append(b, text, (size_t)n);
	free(text);
}

void buffer_printf(struct buffer *b, const char *format, ...)
{
	va_list ap;

	va_start(ap, format);
	buffer_vprintf(b, format, ap);
	va_end(ap);
}

void buffer_consume(struct buffer *b, size_t n)
{
	if (n == 0)
		return;
	b->size -= n;
	memmove(b->data, b->data + n, b->size + 1);
}

char *buffer_take(struct buffer *b)
{
	char *text = NULL;

	buffer_append(b, "", 0);
	if (!b->failed)
		text = TAKE_PTR(b->data);
	buffer_clear(b);
	return text;
}
