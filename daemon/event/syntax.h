/* SPDX-License-Identifier: MIT */
#pragma once

/* Takes one event apart, without asking what its words mean: WORD[/TERM,.../[MODIFIERS]]. */

#include "daemon/event/error.h"
#include "daemon/event/spec.h"

#define SPACES " \t\r\n"
#define MAX_TERMS 32U

struct term {
	const char *key;
	const char *value; /* NULL: there was no equals sign. */
	size_t offset, value_offset;
};

struct event_syntax {
	size_t offset, end;
	const char *word; /* With any colons: only resolve.c can tell if modifiers follow them. */
	bool has_terms;
	size_t n_terms;
	struct term terms[MAX_TERMS];
	const char *modifiers; /* Those after the terms. */
	size_t modifiers_offset;

	/* The strings above live here. */
	size_t n_stored;
	char storage[MAX_EVENT_LENGTH + 2];
};

/* Reads the event that starts at text[offset]. */
int syntax_read_event(const char *text, size_t offset, struct event_syntax *ret,
		      struct event_error *error);

/* Reads terms with no slashes around them, as sysfs defines its aliases. */
int syntax_read_terms(const char *text, struct event_syntax *ret);

/* The length of the word that s starts with. */
size_t syntax_word_length(const char *s);
