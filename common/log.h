/* SPDX-License-Identifier: MIT */
#pragma once

#include <syslog.h>

#include "common/util.h"

/*
 * For a program that runs unattended. From now on each place that logs is rate-limited, and if
 * standard error is the journal, messages go there with their fields.
 */
void log_setup_service(void);

/* Debug messages appear only when CGPERF_DEBUG is set, and then all of them do. */
bool log_debug_enabled(void);

/* A place in the code that logs. */
struct log_site {
	const char *file, *function;
	unsigned line;

	uint64_t paid_until_ns; /* Each message moves this on, and too far ahead stops them. */
	uint64_t n_dropped;
	struct log_site *next; /* Among those that have ever dropped one. */
	bool listed;
};

/* Something that the journal can be searched by. Its value is `text`, or if that is NULL `number`.
 */
struct log_field {
	const char *name;
	const char *text;
	uint64_t number;
};

#define LOG_FIELDS(...) ((const struct log_field[]){ __VA_ARGS__, { 0 } })
#define FIELD_CGROUP(path) { "CGPERF_CGROUP", .text = (path) }
#define FIELD_CONTAINER(id) { "CGPERF_CONTAINER_ID", .text = (id) }
#define FIELD_CPU(cpu) { "CGPERF_CPU", .number = (cpu) }
#define FIELD_EVENT(name) { "CGPERF_EVENT", .text = (name) }
#define FIELD_USER(uid) { "CGPERF_UID", .number = (uid) }

void log_at(struct log_site *site, const struct log_field *fields, int priority, int error,
	    const char *format, ...) _printf_(5, 6);

/*
 * Logs one line, with control characters escaped. %m stands for `error`, an errno of either sign.
 * fields may be NULL. Only the journal shows them, so the message has to stand alone.
 */
#define log_with(fields, priority, error, ...)                                      \
	({                                                                          \
		static struct log_site log_site = { __FILE__, __func__, __LINE__ }; \
		log_at(&log_site, fields, priority, error, __VA_ARGS__);            \
	})
#define log_full(priority, error, ...) log_with(NULL, priority, error, __VA_ARGS__)

#define log_debug(...) log_full(LOG_DEBUG, 0, __VA_ARGS__)
#define log_info(...) log_full(LOG_INFO, 0, __VA_ARGS__)
#define log_warning(...) log_full(LOG_WARNING, 0, __VA_ARGS__)
#define log_error(...) log_full(LOG_ERR, 0, __VA_ARGS__)

/* These return the error as a negative errno, for `return log_error_errno(r, "...: %m")`. */
#define log_errno(priority, error, ...)                  \
	({                                               \
		int logged = (error);                    \
		log_full(priority, logged, __VA_ARGS__); \
		negative_errno(logged);                  \
	})
#define log_warning_errno(error, ...) log_errno(LOG_WARNING, error, __VA_ARGS__)
#define log_error_errno(error, ...) log_errno(LOG_ERR, error, __VA_ARGS__)
#define log_oom() log_error_errno(ENOMEM, "out of memory")

/*
 * For code that does not know who will read its complaint: replaces *ret_message, if ret_message
 * is not NULL, and returns the error as a negative errno. The message is NULL if memory ran out.
 */
void set_message(char **ret_message, int error, const char *format, ...) _printf_(3, 4);

#define fail_with(ret_message, error, ...)                      \
	({                                                      \
		int failure = (error);                          \
		set_message(ret_message, failure, __VA_ARGS__); \
		negative_errno(failure);                        \
	})

static inline int negative_errno(int error)
{
	return error > 0 ? -error : error < 0 ? error : -EIO;
}
