/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/*
 * Finds out whether a CPU has other perf events. No file in /proc tells: they may be held by a BPF
 * map or by the kernel itself. So this opens an event, and has BPF read its context's counts.
 */

#include "kernel/lab/neighbours.h"

#include <bpf/bpf.h>

#include "kernel/lab/event.h"
#include "kernel/lab/types.h"

/* r3 = *(r3 + offset), by way of the stack. A failed read gives 0. */
#define FOLLOW(offset, size, width)                                        \
	{ BPF_ALU64 | BPF_ADD, BPF_REG_3, .imm = (offset) },               \
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_10 },    \
		{ BPF_ALU64 | BPF_ADD, BPF_REG_1, .imm = -8 },             \
		{ BPF_ALU64 | BPF_MOV, BPF_REG_2, .imm = (size) },         \
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel }, \
		{ BPF_LDX | BPF_MEM | (width), BPF_REG_3, BPF_REG_10, -8 }

/* An int in the context of the event that the caller opened last, or -1. */
static int read_context(const char *member)
{
	int list = kernel_member_offset("task_struct", "perf_event_list");
	int last = kernel_member_offset("list_head", "prev");
	int entry = kernel_member_offset("perf_event", "owner_entry");
	int context = kernel_member_offset("perf_event", "ctx");
	int value = kernel_member_offset("perf_event_context", member);
	const struct bpf_insn code[] = {
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_current_task },
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_3, BPF_REG_0 },
		FOLLOW(list + last, sizeof(uint64_t), BPF_DW),
		FOLLOW(context - entry, sizeof(uint64_t), BPF_DW),
		FOLLOW(value, sizeof(int), BPF_W),
		/* The last call has left 0 or an error in r0. */
		{ BPF_ALU64 | BPF_OR | BPF_X, BPF_REG_0, BPF_REG_3 },
		{ BPF_JMP | BPF_EXIT },
	};
	LIBBPF_OPTS(bpf_test_run_opts, run);
	_cleanup_close_ int program = -1;

	if (list < 0 || last < 0 || entry < 0 || context < 0 || value < 0)
		return -1;

	program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual MIT/GPL", code,
				ARRAY_SIZE(code), NULL);
	if (program < 0 || bpf_prog_test_run_opts(program, &run) < 0)
		return -1;
	return MAX((int)run.retval, -1);
}

static enum neighbours look_in_context_of(unsigned flags)
{
	int fd = event_open(on_cpu(), flags | EVENT_DISABLED);
	int events = read_context("nr_events"), cgroup_events = read_context("nr_cgroups");

	close(fd);
	if (events < 1 || cgroup_events < 0)
		return NEIGHBOURS_UNKNOWN;
	if (cgroup_events > 0)
		return NEIGHBOURS_CGROUP;
	return events > 1 ? NEIGHBOURS_CPU_WIDE : NEIGHBOURS_NONE;
}

enum neighbours neighbours_look(void)
{
	enum neighbours found = look_in_context_of(0);

	/* The PMU may have a context of its own, with which only the cgroups' clocks are shared. */
	if (found < NEIGHBOURS_CGROUP && lab_has_pmu()) {
		enum neighbours hardware = look_in_context_of(EVENT_CYCLES);

		if (hardware >= NEIGHBOURS_CGROUP)
			return hardware;
	}
	return found;
}

void conclude_beside(bool affected, enum neighbours found, enum neighbours hiding)
{
	assert(hiding > NEIGHBOURS_NONE);

	if (affected || found < hiding)
		conclude(affected);
	if (found == NEIGHBOURS_UNKNOWN)
		skip("other events could hide it, and finding them takes BTF and no lockdown");
	if (found == NEIGHBOURS_CGROUP)
		skip("another tool's cgroup events on CPU %d would hide it", lab_cpu());
	skip("other events on CPU %d, such as cgperfd's or the NMI watchdog's, would hide it",
	     lab_cpu());
}
