/* SPDX-License-Identifier: MIT */
#pragma once

/* Takes a call through the two halves of its method. */

#include "daemon/query/methods.h"

void query_prepare(struct query *q);

/* `error` is the cycle's. Returns an errno if it has not replied. The query is then finished. */
int query_answer(struct query *q, int error);
