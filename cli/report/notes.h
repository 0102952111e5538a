/* SPDX-License-Identifier: MIT */
#pragma once

/* The notes under a table. */

#include "cli/report/report.h"

/* One line after the prefix, if any cgroup may lack counts. A table and CSV end with it. */
void report_put_losses(const struct report *report, const char *prefix, struct buffer *out);

/* What the table's reader should know about events that have no count. */
void report_put_notes(const struct report *report, struct buffer *out);
