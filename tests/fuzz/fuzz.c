/* SPDX-License-Identifier: MIT */

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <locale.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <wchar.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static locale_t utf8_locale;

void fail_check(const char *file, int line, const char *format, ...)
{
	va_list ap;

	fprintf(stderr, "%s:%d: check failed: ", file, line);
	va_start(ap, format);
	vfprintf(stderr, format, ap);
	va_end(ap);
	fputc('\n', stderr);
	abort();
}

void check_same_at(const char *file, int line, const char *a, const char *b)
{
	if (a && b ? !streq(a, b) : a != b)
		fail_check(file, line, "these differ:\n%s\n%s", a ?: "NULL", b ?: "NULL");
}

/* Coverage of the checks would only slow them down and distract the fuzzer. */
__attribute__((no_sanitize("coverage"))) bool is_utf8(const char *text)
{
	locale_t saved = uselocale(utf8_locale);
	size_t left = strlen(text), n = 1;
	mbstate_t state = { 0 };

	for (wchar_t c = 0; left > 0; text += n, left -= n) {
		n = (signed char)*text > 0 ? 1 : mbrtowc(&c, text, left, &state);
		if (n > left || c > 0x10ffff)
			break;
	}
	uselocale(saved);
	return left == 0;
}

__attribute__((no_sanitize("coverage"))) bool is_one_line(const char *text)
{
	for (const char *s = text; *s; s++)
		if ((unsigned char)*s < ' ' || *s == 0x7f)
			return false;
	return *text && is_utf8(text);
}

/* Targets run outside guests, so one that strays into perf or BPF dies of SIGSYS instead. */
static void forbid_counting(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	};
	const struct sock_fprog program = { ARRAY_SIZE(filter), filter };

	check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

__attribute__((weak)) void fuzz_setup(void)
{
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	forbid_counting();
	utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	check(utf8_locale);
	fuzz_setup();
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	_cleanup_free_ char *copy = malloc(size + 1);

	check(copy);
	memcpy(copy, data, size);
	copy[size] = '\0';
	fuzz_one(copy, size);
	return 0;
}
