/* SPDX-License-Identifier: MIT */
#pragma once

/* The series on waiting for a CPU. */

#include "exporter/grid.h"
#include "exporter/scrape.h"

/* Writes nothing unless cpu-wait is among the grid's events. Its rows have their labels. */
void waiting_write(struct exposition *x, const struct grid *grid, const struct scrape *scrape,
		   bool short_labels);
