/* SPDX-License-Identifier: MIT */
#pragma once

/* Paragraphs for a terminal. */

#include "common/buffer.h"

/*
 * Appends the text, escaped and broken at spaces, and a newline. The caller has filled the first
 * line up to `indent`. A word that is too long gets a line of its own.
 */
void put_wrapped(struct buffer *out, const char *text, size_t indent, size_t width);
