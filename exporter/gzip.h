/* SPDX-License-Identifier: MIT */
#pragma once

/* Compression for scrapes. */

#include "common/buffer.h"

/* Replaces the contents of a buffer with their gzip stream. */
int gzip_compress(struct buffer *buffer);
