/* SPDX-License-Identifier: MIT */

/* Asks the daemon for its status, checks the prerequisites and runs the kernel's reproducers. */

#include "cli/doctor/examination.h"
#include "cli/cli.h"

static int ask_daemon(struct examination *e)
{
	_cleanup_(cgperf_freep) struct cgperf *c = NULL;

	if (cgperf_new(arg_socket, &c) < 0)
		return -ENOMEM;
	if (cgperf_connect(c) >= 0 && cgperf_get_status(c, &e->status) >= 0)
		return 0;

	e->daemon_error = strdup(cgperf_error_message(c));
	return e->daemon_error ? 0 : -ENOMEM;
}

int examine(struct examination *e)
{
	size_t n_faults = 0;
	int r;

	/* First, or the daemon would find the reproducers' events among the counters' holders. */
	r = ask_daemon(e);
	if (r < 0)
		return r;

	while (faults[n_faults].name)
		n_faults++;
	e->checks = calloc(N_PREREQUISITES + n_faults, sizeof(*e->checks));
	if (!e->checks)
		return -ENOMEM;

	for (size_t i = 0; i < N_PREREQUISITES; i++) {
		struct check *check = &e->checks[e->n_checks++];

		check->name = prerequisites[i].name;
		prerequisites[i].check(&check->finding);
	}
	for (size_t i = 0; i < n_faults; i++) {
		struct check *check = &e->checks[e->n_checks++];

		check->name = faults[i].name;
		check->fault = &faults[i];
		fault_check(check->fault, false, &check->finding);
	}
	return 0;
}

void examination_clear(struct examination *e)
{
	free(e->checks);
	cgperf_status_free(e->status);
	free(e->daemon_error);
	*e = (struct examination){ 0 };
}
