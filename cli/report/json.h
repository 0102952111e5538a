/* SPDX-License-Identifier: MIT */
#pragma once

/* A report as one line of JSON. */

#include "cli/report/report.h"

/* Flushes, and logs a failure. */
int report_write_json(const struct report *report, FILE *file);
