/* SPDX-License-Identifier: MIT */
#pragma once

#include "common/buffer.h"

/* A target defines fuzz_one(), and may define fuzz_setup(). A NUL follows the data. */
void fuzz_setup(void);
void fuzz_one(const char *data, size_t size);

_Noreturn void fail_check(const char *file, int line, const char *format, ...) _printf_(3, 4);

#define check(condition) ((condition) ? (void)0 : fail_check(__FILE__, __LINE__, "%s", #condition))

/* Takes NULL. */
#define check_same(a, b) check_same_at(__FILE__, __LINE__, a, b)
void check_same_at(const char *file, int line, const char *a, const char *b);

/* These share no code with the product. */
bool is_utf8(const char *text);
bool is_one_line(const char *text); /* Not empty, UTF-8, and with no C0 control or DEL. */

/* For the linker's --wrap, which sends the code under test to this function in place of `name`. */
#define WRAP(type, name, ...)           \
	__typeof__(name) __wrap_##name; \
	type __wrap_##name(__VA_ARGS__)
