/* SPDX-License-Identifier: MIT */
#pragma once

/* A configuration file as text. */

#include "common/log.h"

#define MAX_CONFIG_SIZE (1024U * 1024U)

/*
 * Reads a file as UTF-8 with Unix line ends, however an editor saved it. A missing file is -ENOENT.
 * The message names the path.
 */
int text_read_file(const char *path, char **ret, char **ret_message);

/* The conversion alone. Returns -EILSEQ if the bytes are not text. */
int text_decode(const char *data, size_t size, char **ret);

/* Cuts the spaces off the end, and returns what follows those at the start. */
char *text_trim(char *s);
