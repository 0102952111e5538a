/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Loads and runs the BPF program that reads an event's shadow times. */

#include "kernel/lab/shadow.h"

#include <linux/bpf.h>
#include <sys/syscall.h>

/* The program is eight instructions, so it needs neither a compiler nor kernel BTF. */
static struct {
	bool probed;
	int events, result, program;
	char log[4096];
	const char *refusal;
} shadow;

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
	long r = syscall(SYS_bpf, command, attr, sizeof(*attr));

	return r < 0 ? -errno : (int)r;
}

/* The kernel wants every unused byte to be zero, which an initializer does not promise. */
#define DECLARE_ATTR(name)   \
	union bpf_attr name; \
	memset(&(name), 0, sizeof(name))

static int map_new(enum bpf_map_type type, unsigned value_size, unsigned entries)
{
	DECLARE_ATTR(attr);
	int fd;

	attr.map_type = type;
	attr.key_size = sizeof(uint32_t);
	attr.value_size = value_size;
	attr.max_entries = entries;
	fd = bpf(BPF_MAP_CREATE, &attr);
	if (fd == -EPERM || fd == -EACCES)
		skip("not allowed to use BPF (run as root)");
	if (fd < 0)
		skip("cannot create a BPF map: %s", strerror(-fd));
	return fd;
}

static int map_access(enum bpf_cmd command, int map, uint32_t key, void *value)
{
	DECLARE_ATTR(attr);

	attr.map_fd = map;
	attr.key = (uintptr_t)&key;
	attr.value = (uintptr_t)value;
	return bpf(command, &attr);
}

/* BPF_LD and BPF_IMM are both zero. The instruction takes two slots. */
#define LOAD_64 BPF_DW

/* return helper(&events, first_argument, &result, sizeof(result)); */
static int program_load(enum bpf_func_id helper)
{
	const struct bpf_insn code[] = {
		{ BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_1 },
		{ LOAD_64, BPF_REG_1, BPF_PSEUDO_MAP_FD, .imm = shadow.events },
		{},
		{ LOAD_64, BPF_REG_3, BPF_PSEUDO_MAP_VALUE, .imm = shadow.result },
		{},
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_4, .imm = sizeof(struct perf_value) },
		{ BPF_JMP | BPF_CALL, .imm = helper },
		{ BPF_JMP | BPF_EXIT },
	};
	DECLARE_ATTR(attr);

	attr.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = ARRAY_SIZE(code);
	attr.license = (uintptr_t)"Dual MIT/GPL";
	attr.log_level = 1;
	attr.log_buf = (uintptr_t)shadow.log;
	attr.log_size = sizeof(shadow.log);
	return bpf(BPF_PROG_LOAD, &attr);
}

/* The verifier's log ends with its objection and a line of statistics. */
static const char *objection(char *log)
{
	const char *last = "no reason given", *line;

	while ((line = strsep(&log, "\n")))
		if (line[0] && !startswith(line, "processed "))
			last = line;
	return last;
}

bool shadow_available(void)
{
	if (!shadow.probed) {
		_cleanup_close_ int control = -1;

		shadow.probed = true;
		shadow.events = map_new(BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(int), SHADOW_SLOTS);
		shadow.result = map_new(BPF_MAP_TYPE_ARRAY, sizeof(struct perf_value), 1);

		/* The same program with an older helper tells a refusal from any other trouble. */
		control = program_load(BPF_FUNC_perf_event_read);
		if (control < 0)
			skip("cannot load a BPF tracing program: %s", strerror(-control));

		shadow.program = program_load(BPF_FUNC_perf_event_read_value);
		if (shadow.program == -EINVAL)
			shadow.refusal = objection(shadow.log);
		else if (shadow.program < 0)
			skip("cannot load a BPF program: %s", strerror(-shadow.program));
	}
	return !shadow.refusal;
}

const char *shadow_refusal(void)
{
	return shadow.refusal;
}

void shadow_set(unsigned slot, int fd)
{
	int r;

	if (!shadow_available())
		return;
	if (fd < 0)
		r = map_access(BPF_MAP_DELETE_ELEM, shadow.events, slot, NULL);
	else
		r = map_access(BPF_MAP_UPDATE_ELEM, shadow.events, slot, &fd);
	if (r < 0 && r != -ENOENT)
		skip("cannot put a perf event into a BPF map: %s", strerror(-r));
}

int shadow_try_read(unsigned slot, struct perf_value *ret)
{
	uint64_t argument = slot;
	DECLARE_ATTR(attr);
	int r;

	if (!shadow_available())
		return -EOPNOTSUPP;

	attr.test.prog_fd = shadow.program;
	attr.test.ctx_in = (uintptr_t)&argument;
	attr.test.ctx_size_in = sizeof(argument);
	r = bpf(BPF_PROG_TEST_RUN, &attr);
	if (r < 0)
		skip("cannot run a BPF program (that needs Linux 5.10): %s", strerror(-r));
	if (attr.test.retval != 0)
		return (int)attr.test.retval;
	return map_access(BPF_MAP_LOOKUP_ELEM, shadow.result, 0, ret);
}

struct perf_value shadow_read_again(int fd)
{
	struct perf_value reading;
	int r;

	if (!shadow_available())
		return event_read(fd);

	r = shadow_try_read(0, &reading);
	if (r < 0)
		skip("bpf_perf_event_read_value() failed: %s", strerror(-r));
	return reading;
}

struct perf_value shadow_read(int fd)
{
	if (shadow_available())
		shadow_set(0, fd);
	return shadow_read_again(fd);
}

const char *shadow_reader_name(void)
{
	return shadow_available() ? "BPF" : "read()";
}
