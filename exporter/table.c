/* SPDX-License-Identifier: MIT */

#include "exporter/table.h"

static void counter_merge(struct cgperf_counter *sum, const struct cgperf_counter *part)
{
	/* A sum with a part missing is no count. */
	if (part->state != CGPERF_COUNTED)
		sum->state = part->state;
	sum->value += part->value;
	sum->raw += part->raw;
	sum->enabled_ns += part->enabled_ns;
	sum->running_ns += part->running_ns;
}

static void add_uncore(struct table *t, const struct cgperf_uncore *u)
{
	struct uncore_row *row;
	char socket[16];

	/* A PMU counts once per die, and the dies of a socket would have the same labels. */
	for (row = t->uncore; row < t->uncore + t->n_uncore; row++) {
		if (row->source->socket == u->socket && streq(row->source->pmu, u->pmu) &&
		    streq(row->source->event, u->event)) {
			counter_merge(&row->counter, &u->counter);
			return;
		}
	}

	t->n_uncore++;
	row->source = u;
	row->counter = u->counter;
	snprintf(socket, sizeof(socket), "%u", u->socket);
	label_add(&row->labels, "event", u->event);
	label_add(&row->labels, "pmu", u->pmu);
	label_add(&row->labels, "socket", socket);
}

int table_init(struct table *t, const struct selection *selection, const struct query *query,
	       const struct cgperf_reading *reading)
{
	size_t n_rows;
	int r;

	*t = (struct table){ 0 };
	r = select_cgroups(selection, query, reading, &t->cgroups, &n_rows);
	if (r < 0)
		return r;

	t->row_labels = calloc(n_rows + 1, sizeof(*t->row_labels));
	t->columns = calloc(reading->n_events + 1, sizeof(*t->columns));
	t->uncore = calloc(reading->n_uncore + 1, sizeof(*t->uncore));
	if (!t->row_labels || !t->columns || !t->uncore)
		return -ENOMEM;
	t->n_rows = n_rows;

	for (size_t i = 0; i < reading->n_events; i++) {
		struct column *column = &t->columns[t->n_columns];

		if (!select_event(selection, query, reading->events[i]))
			continue;
		column->index = i;
		label_add(&column->labels, "event", reading->events[i]);
		t->n_columns++;
	}

	for (size_t i = 0; i < reading->n_uncore; i++)
		if (select_event(selection, query, reading->uncore[i]->event))
			add_uncore(t, reading->uncore[i]);
	return 0;
}

void table_clear(struct table *t)
{
	for (size_t i = 0; i < t->n_columns; i++)
		buffer_clear(&t->columns[i].labels);
	for (size_t i = 0; i < t->n_rows; i++)
		buffer_clear(&t->row_labels[i]);
	for (size_t i = 0; i < t->n_uncore; i++)
		buffer_clear(&t->uncore[i].labels);

	free(t->columns);
	free(t->cgroups);
	free(t->row_labels);
	free(t->uncore);
	*t = (struct table){ 0 };
}

void table_label_rows(struct table *t,
		      void (*describe)(struct buffer *labels, const struct selected *row))
{
	for (size_t i = 0; i < t->n_rows; i++) {
		struct buffer *labels = &t->row_labels[i];

		/* One allocation is enough for nearly every row. */
		labels->size = 0;
		buffer_reserve(labels, strlen(t->cgroups[i].cgroup->path) + 320);
		describe(labels, &t->cgroups[i]);
	}
}

void table_write_row(const struct table *t, struct exposition *x, const struct buffer *labels,
		     const struct cgperf_counter *counters, enum quantity quantity)
{
	for (const struct column *c = t->columns; c < t->columns + t->n_columns; c++)
		exposition_counter(x, &c->labels, labels, &counters[c->index], quantity);
}

/* Row by row, so that gzip finds a cgroup's labels in the line above. */
void table_write_cgroups(const struct table *t, struct exposition *x, enum quantity quantity)
{
	for (size_t i = 0; i < t->n_rows; i++)
		table_write_row(t, x, &t->row_labels[i], t->cgroups[i].cgroup->counters, quantity);
}

void table_write_uncore(const struct table *t, struct exposition *x,
			const struct buffer *more_labels, enum quantity quantity)
{
	for (const struct uncore_row *row = t->uncore; row < t->uncore + t->n_uncore; row++)
		exposition_counter(x, &row->labels, more_labels, &row->counter, quantity);
}
