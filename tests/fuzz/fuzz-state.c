/* SPDX-License-Identifier: MIT */

/*
 * The input is the records of a state log, spelled as text: a decimal number stands for its LEB128,
 * a semicolon for a NUL, white space for nothing, and any other byte for itself. After a leading
 * "!" it is the frames of the log's file instead.
 */

#include <ctype.h>
#include <sys/mman.h>

#include "daemon/naming/namer.h"
#include "daemon/state/logfile.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/charging.h"

#define N_CPUS 4

struct restored {
	struct counters counters;
	struct drain_mark marks[N_CPUS];
	struct replay replay;
};

static struct logfile file;
static struct tree *empty_tree;
static sd_event *loop;

void fuzz_setup(void)
{
	file.fd = memfd_create("state", MFD_CLOEXEC);
	check(tree_new(&empty_tree) == 0);
	check(sd_event_new(&loop) >= 0);
}

static void assemble(const char *s, const char *end, struct buffer *out)
{
	buffer_puts(out, "");
	while (s < end) {
		if (isdigit((unsigned char)*s)) {
			uint64_t value = strtoull(s, (char **)&s, 10);

			for (; value >= 0x80; value >>= 7)
				buffer_putc(out, (char)(value | 0x80));
			buffer_putc(out, (char)value);
			continue;
		}
		if (!isspace((unsigned char)*s))
			buffer_putc(out, (char)(*s == ';' ? '\0' : *s));
		s++;
	}
}

static void restored_clear(struct restored *r)
{
	tree_free(r->replay.tree);
	counters_clear(&r->counters);
}

static int restore(struct restored *r)
{
	uint64_t version;

	r->replay =
		(struct replay){ .counters = &r->counters, .n_cpus = N_CPUS, .marks = r->marks };
	check(tree_new(&r->replay.tree) == 0);
	return logfile_load(&file, &r->replay, &version);
}

static void check_same_totals(const struct cgroup *a, const struct cgroup *b)
{
	_cleanup_(tallies_clear) struct tallies x = { 0 }, y = { 0 };

	check(cgroup_sum(a, false, &x) == 0 && cgroup_sum(b, false, &y) == 0);
	for (unsigned slot = 0; slot < MAX(x.n_slots, y.n_slots); slot++) {
		struct tally s = tallies_get(&x, slot), t = tallies_get(&y, slot);

		check(memcmp(&s, &t, sizeof(s)) == 0);
	}
}

static void check_names(struct tree *tree)
{
	struct namer *namer;

	check(namer_new(loop, tree, -1, &(struct container_roots){ 0 }, &namer) == 0);
	SUBTREE_FOREACH(cgroup, tree->root) {
		struct cgperf_cgroup entry;

		identity_describe(cgroup->identity, true, &entry);
		check(!entry.container || (*entry.container->runtime && *entry.container->id));
	}
	SUBTREE_FOREACH(cgroup, tree->root)
		namer_forget(cgroup);
	namer_free(namer);
}

/* Whatever was accepted has to survive the next snapshot and restart, and then expire. */
static void check_snapshot(const struct restored *first)
{
	_cleanup_(restored_clear) struct restored second = { 0 };
	_cleanup_(buffer_clear) struct buffer snapshot = { 0 };
	struct tree *a = first->replay.tree, *b;

	record_counters(&snapshot, &first->counters);
	check(logfile_snapshot(&file, &snapshot, a) == 0);
	check(restore(&second) == 0);

	b = second.replay.tree;
	check(a->n_live == b->n_live && a->n_removed == b->n_removed);
	check(a->n_untracked == b->n_untracked);
	SUBTREE_FOREACH(cgroup, a->root) {
		const struct cgroup *twin = tree_find(b, cgroup->id);

		check(twin && twin->removed == cgroup->removed && twin->creator == cgroup->creator);
		check(is_utf8(cgroup->path));
		check_same(twin->path, cgroup->path);
		check(twin->names_size == cgroup->names_size);
		check_same_totals(cgroup, twin);
	}

	check_names(a);
	tree_settle(a, UINT64_MAX);
	tree_tick(a, UINT64_MAX, 0);
}

void fuzz_one(const char *data, size_t size)
{
	_cleanup_(restored_clear) struct restored restored = { 0 };
	_cleanup_(buffer_clear) struct buffer bytes = { 0 };
	bool framed = data[0] == '!';
	int r;

	assemble(data + framed, data + size, &bytes);
	check(logfile_format(&file) == 0);
	if (framed)
		check(pwrite(file.fd, bytes.data, bytes.size, (off_t)file.end) >= 0);
	else
		check(logfile_snapshot(&file, &bytes, empty_tree) == 0);

	r = restore(&restored);
	check(r == 0 || r == -EBADMSG);
	if (r == 0)
		check_snapshot(&restored);
}
