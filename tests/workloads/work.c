/* SPDX-License-Identifier: MIT */

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/workloads/workload.h"

#if defined(__x86_64__)
#define COUNT_DOWN "dec %0; jnz 1b"
#elif defined(__aarch64__)
#define COUNT_DOWN "subs %0, %0, #1; b.ne 1b"
#else
#error "no counted loop for this architecture"
#endif

#define PAGES_AT_ONCE 2048

/* Beside the n, about ten instructions get in and out. An emulator runs long blocks fastest. */
void execute_instructions(uint64_t n)
{
	uint64_t hundreds = n / 100, pairs = n % 100 / 2;

	if (hundreds > 0)
		__asm__ volatile("1: .rept 98\n nop\n .endr\n" COUNT_DOWN
				 : "+r"(hundreds)
				 :
				 : "cc");
	if (pairs > 0)
		__asm__ volatile("1: " COUNT_DOWN : "+r"(pairs) : : "cc");
}

/* Never sleeps, and holds little memory however large n is. */
void fault_pages(uint64_t n)
{
	size_t page = getpagesize(), size = PAGES_AT_ONCE * page;
	char *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (area == MAP_FAILED)
		err(1, "cannot map memory");
	madvise(area, size, MADV_NOHUGEPAGE);
	for (uint64_t i = 0; i < n; i++) {
		if (i > 0 && i % PAGES_AT_ONCE == 0)
			madvise(area, size, MADV_DONTNEED);
		((volatile char *)area)[i % PAGES_AT_ONCE * page] = 1;
	}
	munmap(area, size);
}

int command_loop(char **args)
{
	execute_instructions(parse_number(args[0]));
	return 0;
}

int command_fault(char **args)
{
	fault_pages(parse_number(args[0]));
	return 0;
}

int command_spin(char **args)
{
	uint64_t end = args[0] ? now_ns() + parse_number(args[0]) * NSEC_PER_MSEC : UINT64_MAX;

	do
		execute_instructions(100000);
	while (!args[0] || now_ns() < end);
	return 0;
}

int command_bursts(char **args)
{
	uint64_t n = parse_number(args[0]), instructions = parse_number(args[1]);
	double longest = (double)(parse_number(args[2]) * NSEC_PER_USEC);

	srand48(args[3] ? (long)parse_number(args[3]) : 1);
	for (uint64_t i = 0; i < n; i++) {
		sleep_ns((uint64_t)(drand48() * longest));
		execute_instructions(instructions);
	}
	return 0;
}
