/* SPDX-License-Identifier: MIT */

/* Keeps the pids, tids or cgroups whose tasks are counted, so that they can be asked for again. */

#include <signal.h>

#include "cli/task-request.h"
#include "common/read-file.h"

void task_request_clear(struct task_request *t)
{
	for (size_t i = 0; i < t->paths.size / sizeof(char *); i++)
		free(((char **)t->paths.data)[i]);
	buffer_clear(&t->paths);
	buffer_clear(&t->ids);
	*t = (struct task_request){ 0 };
}

void task_request_add_id(struct task_request *t, unsigned id)
{
	for (size_t i = 0; i < task_request_n_ids(t); i++)
		if (task_request_id(t, i) == id)
			return;
	buffer_append(&t->ids, &id, sizeof(id));
}

void task_request_add_path(struct task_request *t, const char *path)
{
	char *copy = strdup(path);

	t->paths.failed |= !copy;
	buffer_append(&t->paths, &copy, sizeof(copy));
	if (t->paths.failed)
		free(copy);
}

void task_request_add_selection(struct task_request *t, struct selection *s,
				const struct cgperf_reading *reading)
{
	_cleanup_(buffer_clear) struct buffer paths = { 0 };

	selection_list_tops(s, reading, &paths);
	t->paths.failed |= paths.failed;
	for (size_t i = 0; i < paths.size / sizeof(char *); i++)
		task_request_add_path(t, ((const char **)paths.data)[i]);
}

/* Puts a zeroed element after the array's last one, without adding to its size. */
static void *terminated(struct buffer *array)
{
	char *end = buffer_reserve(array, sizeof(void *));

	if (end)
		memset(end, 0, sizeof(void *));
	return array->size > 0 ? array->data : NULL;
}

int task_request_send(struct task_request *t, struct cgperf *c, bool again)
{
	struct cgperf_task_options options =
		CGPERF_TASK_OPTIONS(.flags = t->flags, .targets = terminated(&t->paths));

	*(t->of_threads ? &options.tids : &options.pids) = terminated(&t->ids);
	if (t->ids.failed || t->paths.failed)
		return -ENOMEM;

	if (again) {
		options.flags &= ~CGPERF_TASKS_FROM_EXEC;
		options.flags |= CGPERF_TASKS_ALLOW_MISSING;
		if (!options.targets && !(t->flags & CGPERF_TASKS_NO_INHERIT))
			options.flags |= CGPERF_TASKS_DESCENDANTS;
	}
	return cgperf_count_tasks(c, &options);
}

/* A process whose first thread has exited is a zombie too, though its other threads may run on. */
static bool survives(unsigned id, bool is_thread)
{
	_cleanup_free_ char *path = str_printf("/proc/%u/status", id), *status = NULL;

	if (kill((pid_t)id, 0) < 0 && errno == ESRCH)
		return false;
	if (!path || read_kernel_file(path, &status) < 0 || !strstr(status, "\nState:\tZ"))
		return true;
	return !is_thread && !strstr(status, "\nThreads:\t1\n");
}

bool task_request_has_survivors(const struct task_request *t)
{
	for (size_t i = 0; i < task_request_n_ids(t); i++)
		if (survives(task_request_id(t, i), t->of_threads))
			return true;
	return false;
}
