/* SPDX-License-Identifier: MIT */
#pragma once

/* Means of repeated measurements, and how far they can be trusted. */

#include "common/util.h"

/* A zeroed struct has no values. */
struct sample {
	unsigned n;
	double mean, squared_deviations;
};

void sample_add(struct sample *s, double value);

/* Of the mean. NAN with fewer than two values. */
double sample_standard_error(const struct sample *s);

/* The t for which Student's distribution has this share of its mass between -t and t. */
double student_t(double confidence, unsigned degrees_of_freedom);
