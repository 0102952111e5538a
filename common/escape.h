/* SPDX-License-Identifier: MIT */
#pragma once

/* Checks UTF-8, and escapes the bytes that JSON, a label or a terminal cannot take. */

#include "common/buffer.h"

/* These return the length of the well-formed UTF-8 sequence that s starts with, or 0. */
size_t utf8_decode(const char *s, int32_t *ret_character);
#define utf8_sequence_length(s) utf8_decode(s, &(int32_t){ 0 })

bool utf8_is_valid(const char *s);

/* In the first `size` bytes of s. A byte that is not UTF-8 counts as one. */
size_t utf8_count_characters(const char *s, size_t size);

/*
 * A cgroup's name is any bytes; JSON and labels hold only UTF-8. name_escape() writes each byte
 * that is not part of a UTF-8 sequence as %80 to %FF, and a percent sign as %25 only where it would
 * otherwise be read as such an escape. Ordinary names, and systemd's \x2d, pass unchanged.
 */
void name_escape(struct buffer *out, const char *raw);
void name_unescape(struct buffer *out, const char *escaped);

/*
 * Makes text safe to print on a terminal: control characters, bidirectional overrides and stray
 * bytes become \xNN.
 */
void terminal_escape(struct buffer *out, const char *text);
