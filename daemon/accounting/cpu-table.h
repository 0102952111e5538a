/* SPDX-License-Identifier: MIT */
#pragma once

/* An account's own counts, by CPU. */

#include "daemon/accounting/tallies.h"

/*
 * The tallies of each CPU that has counts, packed. In time every cgroup runs on every CPU, so these
 * are most of the daemon's memory.
 *
 * A row has the CPU's number, and then four columns for each slot: raw, estimated, the enabled
 * time and the time missed. Each time is held as its difference from the slot before, which is
 * mostly 0. A column has as many bytes as its largest number needs, and none if all are 0.
 *
 * A zeroed struct is an empty table.
 */
struct cpu_table {
	uint16_t n_slots, n_rows, row_size;

	/*
	 * The columns' widths; the rows, in the order of their CPUs; and padding, so that any
	 * number can be loaded as a word. Numbers are signed and little-endian.
	 */
	unsigned char *data;
};

void cpu_table_clear(struct cpu_table *t);

/* All or nothing. */
int cpu_table_add(struct cpu_table *t, unsigned cpu, const struct tallies *l);

/* After a failure some rows have been added. */
int cpu_table_merge(struct cpu_table *sum, const struct cpu_table *t);

/* After a failure the table is empty. */
int cpu_table_remap(struct cpu_table *t, const struct slot_map *map);

/* Gives a row's tallies, for which `ret` has n_slots of room, and returns its CPU. */
unsigned cpu_table_get(const struct cpu_table *t, size_t row, struct tally *ret);

int cpu_table_unpack(const struct cpu_table *t, struct cpu_tallies *sum);

/* Of `data`. */
size_t cpu_table_size(const struct cpu_table *t);

/* Whether a table from outside, with `size` bytes of data, is safe to use. */
bool cpu_table_is_valid(const struct cpu_table *t, size_t size, size_t n_cpus);
