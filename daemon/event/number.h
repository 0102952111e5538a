/* SPDX-License-Identifier: MIT */
#pragma once

/* Numbers as perf writes them in events. */

#include "common/util.h"

/* The whole of s, with no sign or spaces. Returns -EINVAL, or -ERANGE past 64 bits. */
static inline int number_parse_digits(const char *s, int base, uint64_t *ret)
{
	if (!*s || s[strspn(s, base == 16 ? "0123456789abcdefABCDEF" : "0123456789")])
		return -EINVAL;

	errno = 0;
	*ret = strtoull(s, NULL, base);
	return errno ? -ERANGE : 0;
}

/* Decimal, or hexadecimal after 0x. As in perf, a leading zero does not mean octal. */
static inline int number_parse(const char *s, uint64_t *ret)
{
	if (strncasecmp(s, "0x", 2) == 0)
		return number_parse_digits(s + 2, 16, ret);
	return number_parse_digits(s, 10, ret);
}

/* A raw event: r1a8 or r0x1a8. */
static inline int number_parse_raw(const char *s, uint64_t *ret)
{
	if (*s != 'r' && *s != 'R')
		return -EINVAL;
	return number_parse_digits(s + (strncasecmp(s + 1, "0x", 2) == 0 ? 3 : 1), 16, ret);
}
