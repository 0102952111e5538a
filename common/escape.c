/* SPDX-License-Identifier: MIT */

#include "common/escape.h"

#define ASCII_BLOCK 32

size_t utf8_sequence_length(const char *s)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const unsigned char *p = (const unsigned char *)s;
	uint32_t code;
	size_t n;

	if (p[0] < 0x80)
		return 1;
	if (p[0] < 0xc0 || p[0] > 0xf4)
		return 0;

	n = p[0] < 0xe0 ? 2 : p[0] < 0xf0 ? 3 : 4;
	code = p[0] & (0x7fU >> n);
	for (size_t i = 1; i < n; i++) {
		if ((p[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (p[i] & 0x3fU);
	}

	if (code < smallest[n] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	return n;
}

static bool starts_with_ascii_block(const char *s)
{
	uint64_t words[ASCII_BLOCK / sizeof(uint64_t)];

	memcpy(words, s, sizeof(words));
	return ((words[0] | words[1] | words[2] | words[3]) & UINT64_C(0x8080808080808080)) == 0;
}

bool utf8_is_valid(const char *s)
{
	const char *end = s + strlen(s);

	for (size_t n; s < end; s += n) {
		n = end - s >= ASCII_BLOCK && starts_with_ascii_block(s) ? ASCII_BLOCK
									 : utf8_sequence_length(s);
		if (n == 0)
			return false;
	}
	return true;
}

static int upper_hex_digit(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	return c >= 'A' && c <= 'F' ? c - 'A' + 10 : -1;
}

/* The byte that s starts with an escape of, or -1. */
static int escaped_byte(const char *s)
{
	int byte;

	if (s[0] != '%' || upper_hex_digit(s[1]) < 0 || upper_hex_digit(s[2]) < 0)
		return -1;
	byte = upper_hex_digit(s[1]) * 16 + upper_hex_digit(s[2]);
	return byte >= 0x80 || byte == '%' ? byte : -1;
}

void name_escape(struct buffer *out, const char *raw)
{
	const char *plain = raw;

	while (*raw) {
		size_t n = (unsigned char)*raw < 0x80 ? 1 : utf8_sequence_length(raw);

		if (n > 0 && (*raw != '%' || escaped_byte(raw) < 0)) {
			raw += n;
			continue;
		}
		buffer_append(out, plain, (size_t)(raw - plain));
		buffer_printf(out, "%%%02X", (unsigned char)*raw);
		plain = ++raw;
	}
	buffer_puts(out, plain);
}

void name_unescape(struct buffer *out, const char *escaped)
{
	for (const char *percent; (percent = strchr(escaped, '%'));) {
		int byte = escaped_byte(percent);

		buffer_append(out, escaped, (size_t)(percent - escaped));
		buffer_putc(out, (char)(byte < 0 ? '%' : byte));
		escaped = percent + (byte < 0 ? 1 : 3);
	}
	buffer_puts(out, escaped);
}

static bool is_unprintable(const unsigned char *p, size_t n)
{
	switch (n) {
	case 1: /* C0 and DEL */
		return p[0] < 0x20 || p[0] == 0x7f;
	case 2: /* C1 */
		return p[0] == 0xc2 && p[1] < 0xa0;
	case 3: /* U+2028 to U+202E and U+2066 to U+2069: separators and direction changes */
		return p[0] == 0xe2 && ((p[1] == 0x80 && p[2] >= 0xa8 && p[2] <= 0xae) ||
					(p[1] == 0x81 && p[2] >= 0xa6 && p[2] <= 0xa9));
	default:
		return n == 0;
	}
}

void terminal_escape(struct buffer *out, const char *text)
{
	buffer_puts(out, "");
	while (*text) {
		size_t n = utf8_sequence_length(text);

		if (is_unprintable((const unsigned char *)text, n)) {
			buffer_printf(out, "\\x%02x", (unsigned char)*text++);
		} else {
			buffer_append(out, text, n);
			text += n;
		}
	}
}
