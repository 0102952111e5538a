/* SPDX-License-Identifier: MIT */
#pragma once

#include <syslog.h>

#include "common/util.h"

/*
 * One line on standard error, after the program's name, with control characters escaped. Debug
 * lines appear only when CGPERF_DEBUG is set. %m stands for `error`, an errno of either sign.
 */
void log_full(int priority, int error, const char *format, ...) _printf_(3, 4);
bool log_debug_enabled(void);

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
