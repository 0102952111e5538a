/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* Looks up the kernel's structures and functions in its BTF. */

#include "kernel/lab/types.h"

#include <bpf/btf.h>
#include <limits.h>

static const struct btf *kernel_btf(void)
{
	static struct btf *btf;
	static bool tried;

	if (!tried)
		btf = btf__parse_raw("/sys/kernel/btf/vmlinux");
	tried = true;
	return btf;
}

bool kernel_types_known(void)
{
	return kernel_btf();
}

static int offset_in(const struct btf *btf, const struct btf_type *type, const char *member)
{
	if (!btf_is_composite(type))
		return -1;

	for (unsigned i = 0; i < btf_vlen(type); i++) {
		const char *name = btf__name_by_offset(btf, btf_members(type)[i].name_off);
		int offset = (int)(btf_member_bit_offset(type, i) / CHAR_BIT), inner;

		if (streq(name, member))
			return offset;
		if (name[0])
			continue;

		inner = offset_in(btf, btf__type_by_id(btf, btf_members(type)[i].type), member);
		if (inner >= 0)
			return offset + inner;
	}
	return -1;
}

int kernel_member_offset(const char *structure, const char *member)
{
	const struct btf *btf = kernel_btf();
	int id = btf ? btf__find_by_name_kind(btf, structure, BTF_KIND_STRUCT) : -1;

	return id < 0 ? -1 : offset_in(btf, btf__type_by_id(btf, id), member);
}

int kernel_function_parameters(const char *function)
{
	const struct btf *btf = kernel_btf();
	int id = btf ? btf__find_by_name_kind(btf, function, BTF_KIND_FUNC) : -1;

	return id < 0 ? -1 : btf_vlen(btf__type_by_id(btf, btf__type_by_id(btf, id)->type));
}
