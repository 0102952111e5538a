/* SPDX-License-Identifier: MIT */
#pragma once

#include "exporter/exposition.h"
#include "exporter/selection.h"

/*
 * The selected part of a reading. A sample's labels are those of its event and those of its cgroup,
 * each escaped once and then copied into every line that needs them.
 */
struct table {
	size_t n_columns, n_rows, n_uncore;

	struct column {
		size_t index; /* Into a cgroup's counters. */
		struct buffer labels;
	} *columns;

	struct selected *cgroups;
	struct buffer *row_labels; /* Parallel to cgroups. Empty until table_label_rows(). */

	struct uncore_row {
		const struct cgperf_uncore *source;
		struct cgperf_counter counter;
		struct buffer labels;
	} *uncore;
};

/* Borrows from reading. table_clear() is due even after a failure. */
int table_init(struct table *table, const struct selection *selection, const struct query *query,
	       const struct cgperf_reading *reading);
void table_clear(struct table *table);

/* Replaces every row's labels with those that describe() adds. */
void table_label_rows(struct table *table,
		      void (*describe)(struct buffer *labels, const struct selected *row));

/* Each writes samples of the current family. labels and counters are one row's. */
void table_write_row(const struct table *table, struct exposition *x, const struct buffer *labels,
		     const struct cgperf_counter *counters, enum quantity quantity);
void table_write_cgroups(const struct table *table, struct exposition *x, enum quantity quantity);
void table_write_uncore(const struct table *table, struct exposition *x,
			const struct buffer *more_labels, enum quantity quantity);
