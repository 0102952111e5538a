/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/table.h"

/* Writes the table under cAdvisor's names, and leaves its rows with cAdvisor's labels. */
void cadvisor_write(struct exposition *x, struct table *table);
