/* SPDX-License-Identifier: MIT */

/* Most of libFuzzer's own changes break a text's syntax. Half of these keep to a word or a line. */

#include <ctype.h>

#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

struct word {
	size_t start, size;
};

/* With the quotes around it, if it has them, half of the time. */
static struct word pick_word(const uint8_t *data, size_t size, unsigned *seed)
{
	size_t start = (size_t)rand_r(seed) % size, end;

	while (start > 0 && !isalnum(data[start]))
		start--;
	while (start > 0 && isalnum(data[start - 1]))
		start--;
	for (end = start + 1; end < size && isalnum(data[end]);)
		end++;

	if (start > 0 && end < size && data[start - 1] == '"' && data[end] == '"' &&
	    rand_r(seed) % 2)
		return (struct word){ start - 1, end - start + 2 };
	return (struct word){ start, end - start };
}

static struct word pick_line(const uint8_t *data, size_t size, unsigned *seed)
{
	size_t start = (size_t)rand_r(seed) % size, end = start;

	while (start > 0 && data[start - 1] != '\n')
		start--;
	while (end < size && data[end++] != '\n')
		;
	return (struct word){ start, end - start };
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	static const char *const literals[] = { "", "0", "null", "\"\"", "[]", "{}", "\\", "%" };
	_cleanup_(buffer_clear) struct buffer text = { 0 };
	struct word word, other;
	bool lines = rand_r(&seed) % 4 == 0;
	uint8_t *room;

	if (size == 0 || rand_r(&seed) % 2)
		return LLVMFuzzerMutate(data, size, max_size);

	word = (lines ? pick_line : pick_word)(data, size, &seed);
	other = (lines ? pick_line : pick_word)(data, size, &seed);
	buffer_append(&text, data, word.start);
	switch (rand_r(&seed) % 5) {
	case 0:
		buffer_puts(&text, literals[(size_t)rand_r(&seed) % ARRAY_SIZE(literals)]);
		break;
	case 1:
		buffer_append(&text, data + word.start, word.size);
		buffer_puts(&text, lines ? "" : ",");
		/* fall through */
	case 2:
		buffer_append(&text, data + other.start, other.size);
		break;
	default:
		room = memcpy(buffer_reserve(&text, word.size + 32), data + word.start, word.size);
		buffer_commit(&text, LLVMFuzzerMutate(room, word.size, word.size + 32));
	}
	buffer_append(&text, data + word.start + word.size, size - word.start - word.size);

	size = MIN(text.size, max_size);
	memcpy(data, text.data, size);
	return size;
}
