/* SPDX-License-Identifier: MIT */
#pragma once

/* A report as text for a person. */

#include "cli/report/report.h"

void report_put_table(const struct report *report, struct buffer *out);
