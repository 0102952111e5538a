/* SPDX-License-Identifier: MIT */

/* Finds the nearest known name by edit distance, for "did you mean". */

#include <ctype.h>

#include "daemon/event/suggest.h"

static bool alike(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* How many letters must be added, dropped, changed or swapped with the next to turn a into b. */
static size_t edit_distance(const char *a, size_t n_a, const char *b, size_t n_b)
{
	size_t rows[3][MAX_SUGGESTION_LENGTH + 1];

	for (size_t j = 0; j <= n_b; j++)
		rows[0][j] = j;

	for (size_t i = 1; i <= n_a; i++) {
		size_t *row = rows[i % 3], *above = rows[(i + 2) % 3],
		       *two_above = rows[(i + 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= n_b; j++) {
			row[j] = MIN(above[j], row[j - 1]) + 1;
			row[j] = MIN(row[j], above[j - 1] + !alike(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) &&
			    alike(a[i - 2], b[j - 1]))
				row[j] = MIN(row[j], two_above[j - 2] + 1);
		}
	}
	return rows[n_a % 3][n_b];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
	size_t n_wanted = strlen(suggestion->wanted), n_candidate = strlen(candidate);
	size_t limit = MAX(n_wanted, n_candidate) / 3, distance;

	if (n_wanted > MAX_SUGGESTION_LENGTH || n_candidate > MAX_SUGGESTION_LENGTH)
		return;

	/* The start of a name is taken for that name, if nothing is nearer. */
	if (n_wanted >= 4 && strncasecmp(candidate, suggestion->wanted, n_wanted) == 0)
		limit = n_candidate;
	if (MAX(n_wanted, n_candidate) - MIN(n_wanted, n_candidate) > limit)
		return;

	distance = edit_distance(suggestion->wanted, n_wanted, candidate, n_candidate);
	if (distance > limit || (suggestion->text[0] && distance >= suggestion->distance))
		return;

	suggestion->distance = distance;
	snprintf(suggestion->text, sizeof(suggestion->text), "; did you mean \"%s\"?", candidate);
}
