/* SPDX-License-Identifier: MIT */

/* The order of cgroup paths. */

#include "common/path.h"

static int rank(char c)
{
	return c == '\0' ? 0 : c == '/' ? 1 : (unsigned char)c + 1;
}

int path_compare(const char *a, const char *b)
{
	size_t i = 0, length = strnlen(b, strlen(a));

	/* Neighbours in a Kubernetes node's tree have their first hundred bytes in common. */
	while (i + sizeof(uint64_t) <= length && memcmp(a + i, b + i, sizeof(uint64_t)) == 0)
		i += sizeof(uint64_t);
	while (i < length && a[i] == b[i])
		i++;
	return rank(a[i]) - rank(b[i]);
}
