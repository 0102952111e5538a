/* SPDX-License-Identifier: MIT */

/* Opens each box of an uncore event, and keeps its total. */

#include "daemon/counter/uncore.h"

static void close_box(struct uncore_box *box)
{
	if (box->fd >= 0)
		close(TAKE_FD(box->fd));
}

static int open_box(struct uncore_box *box)
{
	const struct perf_event_attr *attr = &box->binding->attr;
	int r;

	close_box(box);
	box->last = (struct perf_value){ 0 };
	r = perf_open_group(&attr, 1, box->cpu, &box->fd);
	return r < 0 ? r : perf_get_id(box->fd, &box->id);
}

int uncore_open(struct uncore *u, const struct event_spec *spec, const struct pmu_registry *pmus)
{
	for (size_t i = 0; i < spec->n_bindings; i++)
		CPUSET_FOREACH(cpu, pmu_cpus(spec->bindings[i].pmu)) {
			int r = GROW_ZEROED(u->boxes, u->n_boxes, u->n_boxes + 1);

			if (r >= 0) {
				u->boxes[u->n_boxes - 1] = (struct uncore_box){
					.binding = &spec->bindings[i],
					.cpu = cpu,
					.socket = pmu_registry_socket_of(pmus, cpu),
					.fd = -1,
				};
				r = open_box(&u->boxes[u->n_boxes - 1]);
			}
			if (r < 0) {
				uncore_close(u);
				return r;
			}
		}
	return u->n_boxes > 0 ? 0 : -ENODEV;
}

void uncore_close(struct uncore *u)
{
	for (size_t i = 0; i < u->n_boxes; i++)
		close_box(&u->boxes[i]);
	free(u->boxes);
	*u = (struct uncore){ 0 };
}

void uncore_inherit(struct uncore *heir, struct uncore *old)
{
	for (size_t i = 0; i < MIN(heir->n_boxes, old->n_boxes); i++) {
		struct uncore_box *to = &heir->boxes[i], *from = &old->boxes[i];

		to->total = from->total;
		if (from->fd < 0)
			continue;
		close_box(to);
		to->fd = TAKE_FD(from->fd);
		to->id = from->id;
		to->last = from->last;
		from->id = 0; /* Or the next daemon might give the descriptor to this box. */
	}
}

/* Returns whether the box is alive, and its reading sound. */
static bool collect_box(struct uncore_box *box)
{
	struct perf_value now, last = box->last;
	struct tally gain;

	/* The kernel moves the event within its socket, but it dies with the socket's last CPU. */
	if (box->fd < 0 || perf_read(box->fd, &now) < 0 || now.enabled_ns <= last.enabled_ns)
		return false;

	box->last = now;
	if (now.count < last.count || now.running_ns < last.running_ns)
		return false;

	gain = (struct tally){
		.raw = now.count - last.count,
		.enabled_ns = now.enabled_ns - last.enabled_ns,
		.running_ns =
			MIN(now.running_ns - last.running_ns, now.enabled_ns - last.enabled_ns),
	};
	gain.estimated = scaler_add(&box->scaler, &gain, &box->total, now_ns());
	tally_add(&box->total, &gain);
	return true;
}

bool uncore_collect(struct uncore *u)
{
	bool changed = false;

	for (size_t i = 0; i < u->n_boxes; i++)
		if (!collect_box(&u->boxes[i])) {
			changed |= u->boxes[i].fd >= 0;
			changed |= open_box(&u->boxes[i]) >= 0;
		}
	return changed;
}
