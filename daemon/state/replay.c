/* SPDX-License-Identifier: MIT */

#include <assert.h>
#include <utlist.h>

#include "daemon/state/record.h"

static_assert(3 * MAX_EVENTS <= MAX_SLOTS, "too few slots");

/* Reading past the end, or a number past its limit, sets `bad` and gives zeros. */
struct cursor {
	const unsigned char *next, *end;
	bool bad;
};

static uint64_t get_number(struct cursor *c)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && c->next < c->end; shift += 7) {
		value |= (uint64_t)(*c->next & 0x7f) << shift;
		if (*c->next++ < 0x80)
			return value;
	}
	c->bad = true;
	return 0;
}

static unsigned get_below(struct cursor *c, uint64_t limit)
{
	uint64_t value = get_number(c);

	c->bad |= value >= limit;
	return c->bad ? 0 : (unsigned)value;
}

static const char *get_string(struct cursor *c)
{
	const unsigned char *start = c->next, *nul = memchr(start, '\0', (size_t)(c->end - start));

	c->bad |= !nul;
	if (!nul)
		return "";
	c->next = nul + 1;
	return (const char *)start;
}

static struct tally get_tally(struct cursor *c, uint64_t *last_enabled_ns)
{
	struct tally t;

	t.raw = get_number(c);
	t.estimated = get_number(c);
	t.enabled_ns = *last_enabled_ns ^= get_number(c);
	t.running_ns = t.enabled_ns - get_number(c);
	c->bad |= t.running_ns > t.enabled_ns;
	return t;
}

static int replay_added(const struct replay *replay, struct cursor *c)
{
	struct cgroup_birth birth = { .id = get_number(c) };
	bool tracked;

	birth.parent = tree_find(replay->tree, get_number(c));
	birth.creator = get_below(c, UINT64_C(1) << 32);
	tracked = get_below(c, 2);
	birth.name = get_string(c);

	if (c->bad || !birth.parent || birth.parent->removed || tracked > birth.parent->tracked ||
	    birth.id == OWNER_IDLE || birth.id == OWNER_LOST || tree_find(replay->tree, birth.id) ||
	    birth.name[0] == '\0' || strchr(birth.name, '/'))
		return -EBADMSG;
	return tree_insert(replay->tree, &birth, tracked, NULL);
}

static int replay_named(const struct replay *replay, struct cursor *c)
{
	struct cgroup *cgroup = tree_find(replay->tree, get_number(c));
	uint64_t size = get_number(c);

	if (!cgroup || size > (uint64_t)(c->end - c->next))
		return -EBADMSG;
	c->next += size;
	return cgroup_set_names(cgroup, (const char *)c->next - size, size);
}

static int replay_removed(const struct replay *replay, struct cursor *c)
{
	struct cgroup *cgroup = tree_find(replay->tree, get_number(c));

	if (!cgroup || !cgroup->parent)
		return -EBADMSG;
	tree_remove(replay->tree, cgroup, get_number(c));
	return 0;
}

static int replay_forgotten(const struct replay *replay, struct cursor *c)
{
	struct cgroup *cgroup = tree_find(replay->tree, get_number(c));

	if (!cgroup || !cgroup->removed || cgroup->children)
		return -EBADMSG;
	tree_expire(replay->tree, cgroup);
	return 0;
}

static int replay_charge(const struct replay *replay, struct cursor *c)
{
	struct sample samples[MAX_SLOTS];
	struct charge charge = { .owner = get_number(c) - 1, .samples = samples };
	uint64_t enabled_ns = 0;

	charge.cpu = get_below(c, replay->n_cpus);
	charge.n_samples = get_below(c, MAX_SLOTS + 1);
	for (size_t i = 0; i < charge.n_samples; i++) {
		samples[i] = (struct sample){ .slot = get_below(c, MAX_SLOTS) };
		samples[i].tally = get_tally(c, &enabled_ns);
	}

	return c->bad ? -EBADMSG : tree_charge(replay->tree, &charge);
}

static int replay_account(const struct replay *replay, struct cursor *c, bool inherited)
{
	uint64_t owner = get_number(c) - 1;
	struct cgroup *cgroup = tree_find(replay->tree, owner);
	struct cpu_table table;

	table.n_slots = (uint16_t)get_below(c, UINT16_MAX);
	table.n_rows = (uint16_t)get_below(c, UINT16_MAX);
	table.row_size = (uint16_t)get_below(c, UINT16_MAX);
	table.data = (unsigned char *)c->next;
	if (c->bad || !cpu_table_is_valid(&table, (size_t)(c->end - c->next), replay->n_cpus))
		return -EBADMSG;
	c->next += cpu_table_size(&table);

	if (!inherited && owner == OWNER_IDLE)
		return account_restore(&replay->tree->idle, &table);
	if (!inherited && owner == OWNER_LOST)
		return account_restore(&replay->tree->lost, &table);
	if (!cgroup || !cgroup->tracked)
		return -EBADMSG;
	if (!inherited)
		return account_restore(&cgroup->account, &table);

	if (!cgroup->forgotten)
		cgroup->forgotten = calloc(1, sizeof(*cgroup->forgotten));
	return cgroup->forgotten ? account_restore(cgroup->forgotten, &table) : -ENOMEM;
}

static int replay_drained(const struct replay *replay, struct cursor *c)
{
	struct drain_mark *mark = &replay->marks[get_below(c, replay->n_cpus)];

	mark->sealed = get_number(c);
	mark->n_seals = get_below(c, UINT64_C(1) << 32);
	return 0;
}

static struct counter *find_counter(const struct replay *replay, unsigned slot)
{
	struct counter *counter;

	DL_SEARCH_SCALAR(replay->counters->list, counter, slot, slot);
	return counter;
}

static int replay_counters(const struct replay *replay, struct cursor *c)
{
	counters_clear(replay->counters);
	for (unsigned n = get_below(c, MAX_SLOTS + 1); n > 0; n--) {
		unsigned slot = get_below(c, MAX_SLOTS);
		const char *key = get_string(c);

		if (c->bad || find_counter(replay, slot))
			return -EBADMSG;
		if (counters_add_saved(replay->counters, slot, key) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int replay_uncore(const struct replay *replay, struct cursor *c)
{
	struct counter *counter = find_counter(replay, get_below(c, MAX_SLOTS));
	size_t n = get_below(c, (uint64_t)(c->end - c->next));
	uint64_t enabled_ns = 0;

	if (!counter)
		return -EBADMSG;
	if (GROW_ZEROED(counter->uncore.boxes, counter->uncore.n_boxes, n) < 0)
		return -ENOMEM;

	for (size_t i = 0; i < n; i++) {
		struct uncore_box *box = &counter->uncore.boxes[i];

		*box = (struct uncore_box){ .fd = -1, .total = get_tally(c, &enabled_ns) };
		box->id = get_number(c);
		box->last.count = get_number(c);
		box->last.enabled_ns = get_number(c);
		box->last.running_ns = get_number(c);
	}
	return 0;
}

static int replay_record(const struct replay *replay, struct cursor *c)
{
	uint64_t type = get_number(c);

	switch (type) {
	case RECORD_ADDED:
		return replay_added(replay, c);
	case RECORD_NAMED:
		return replay_named(replay, c);
	case RECORD_REMOVED:
		return replay_removed(replay, c);
	case RECORD_FORGOTTEN:
		return replay_forgotten(replay, c);
	case RECORD_CHARGED:
		return replay_charge(replay, c);
	case RECORD_OWN:
	case RECORD_INHERITED:
		return replay_account(replay, c, type == RECORD_INHERITED);
	case RECORD_DRAINED:
		return replay_drained(replay, c);
	case RECORD_COUNTERS:
		return replay_counters(replay, c);
	case RECORD_RESET:
		tree_reset_slot(replay->tree, get_below(c, MAX_SLOTS));
		return 0;
	case RECORD_UNCORE:
		return replay_uncore(replay, c);
	default:
		return -EBADMSG;
	}
}

int replay_records(const struct replay *replay, const void *data, size_t size)
{
	struct cursor c = { data, (const unsigned char *)data + size };

	while (c.next < c.end) {
		int r = replay_record(replay, &c);

		if (r < 0 || c.bad)
			return r < 0 ? r : -EBADMSG;
	}
	return 0;
}
