/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/util.h"

/* Like strcmp(), but a slash sorts before everything else, so that a subtree stays together. */
int path_compare(const char *a, const char *b);
