/* SPDX-License-Identifier: MIT */

/* Knows which events go together, such as instructions and cycles, and works out their ratios. */

#include <math.h>

#include "cli/figure.h"

#define CLOCKS "cpu-clock task-clock"
#define CYCLES "cycles cpu-cycles cpu_cycles"
#define INSTRUCTIONS "instructions inst_retired"

/* clang-format off */
#define SHARE(label, heading) { label, heading, 100, 2, .percent = true }
#define MISS_RATIO(cache, what) \
	{ cache "-load-misses", cache "-loads", SHARE("of all " what " accesses", "miss%") }

/* Names are listed with their aliases. An event gets the first of these that it can have. */
static const struct {
	const char *event, *base;
	struct formula formula;
} ratios[] = {
	{ CYCLES, CLOCKS, { "GHz", NULL, 1, 3 } },
	{ INSTRUCTIONS, CYCLES, { "insn per cycle", "IPC", 1, 2 } },
	{ "stalled-cycles-frontend idle-cycles-frontend", CYCLES,
	  SHARE("frontend cycles idle", "stall%") },
	{ "stalled-cycles-backend idle-cycles-backend", CYCLES,
	  SHARE("backend cycles idle", "stall%") },
	{ "branch-misses", "branches branch-instructions", SHARE("of all branches", "miss%") },
	{ "cache-misses", "cache-references", SHARE("of all cache refs", "miss%") },
	MISS_RATIO("L1-dcache", "L1-dcache"),
	MISS_RATIO("L1-icache", "L1-icache"),
	MISS_RATIO("LLC", "LL-cache"),
	MISS_RATIO("dTLB", "dTLB cache"),
	MISS_RATIO("iTLB", "iTLB cache"),
};
/* clang-format on */

static const struct formula utilization = { "CPUs utilized", "CPUs", 1, 3 };
static const struct formula per_thousand_instructions = { "per 1000 insn", "MPKI", 1000, 2 };
static const struct formula per_second = { "/sec", NULL, 1e9, 3, .rate = true };

/* "name:modifiers" or "pmu/name/modifiers" */
struct spelling {
	const char *pmu, *name;
	size_t pmu_length, name_length;
	unsigned int modifiers;
};

static struct spelling split(const char *event)
{
	/* The rest, such as precision and pinning, do not change what is counted. */
	static const char filters[] = "ukhIGH";
	const char *slash = strchr(event, '/');
	struct spelling s = { .pmu = event, .name = slash ? slash + 1 : event };

	s.pmu_length = slash ? (size_t)(slash - event) : 0;
	s.name_length = strcspn(s.name, slash ? "/" : ":");
	for (size_t i = 0; filters[i]; i++)
		if (strchr(s.name + s.name_length, filters[i]))
			s.modifiers |= 1U << i;
	return s;
}

static bool is_one_of(const struct spelling *s, const char *names)
{
	for (size_t n; *names; names += n + (names[n] == ' ')) {
		n = strcspn(names, " ");
		if (n == s->name_length && strncasecmp(names, s->name, n) == 0)
			return true;
	}
	return false;
}

static bool counts_misses(const struct spelling *s)
{
	size_t n = strlen("-misses");

	return s->name_length > n && strncasecmp(s->name + s->name_length - n, "-misses", n) == 0;
}

bool event_is_clock(const char *name)
{
	struct spelling s = split(name);

	return is_one_of(&s, CLOCKS);
}

/* Adds the figure if one of the events is a base for it. */
static void try_figure(struct figures *figures, const char *const *events, size_t n_events,
		       const struct spelling *s, const char *bases, const struct formula *formula)
{
	for (size_t i = 0; i < n_events; i++) {
		struct spelling base = split(events[i]);

		if (is_one_of(&base, bases) && base.modifiers == s->modifiers &&
		    base.pmu_length == s->pmu_length &&
		    strncmp(base.pmu, s->pmu, s->pmu_length) == 0) {
			assert(figures->n < MAX_FIGURES_PER_EVENT);
			figures->items[figures->n++] = (struct figure){ formula, i };
			return;
		}
	}
}

struct figures figures_of_event(const char *const *events, size_t n_events, size_t event)
{
	struct spelling s = split(events[event]);
	struct figures figures = { 0 };

	if (is_one_of(&s, CLOCKS))
		return (struct figures){ 1, { { &utilization, FIGURE_PER_ELAPSED } } };

	for (size_t i = 0; i < ARRAY_SIZE(ratios) && figures.n == 0; i++)
		if (is_one_of(&s, ratios[i].event))
			try_figure(&figures, events, n_events, &s, ratios[i].base,
				   &ratios[i].formula);
	if (counts_misses(&s))
		try_figure(&figures, events, n_events, &s, INSTRUCTIONS,
			   &per_thousand_instructions);
	if (figures.n == 0)
		try_figure(&figures, events, n_events, &s, CLOCKS, &per_second);
	return figures;
}

double figure_value(const struct figure *figure, size_t event,
		    const struct cgperf_counter *counters, uint64_t elapsed_ns)
{
	uint64_t base = elapsed_ns;

	if (figure->base != FIGURE_PER_ELAPSED)
		base = counters[figure->base].state == CGPERF_COUNTED ? counters[figure->base].value
								      : 0;
	if (base == 0 || counters[event].state != CGPERF_COUNTED)
		return NAN;
	return figure->formula->factor * (double)counters[event].value / (double)base;
}

double reduce_rate(double rate, const char **ret_prefix)
{
	static const char *const prefixes[] = { "", "K", "M", "G" };
	size_t i = 0;

	for (; rate >= 1000 && i + 1 < ARRAY_SIZE(prefixes); i++)
		rate /= 1000;
	*ret_prefix = prefixes[i];
	return rate;
}

uint64_t time_run(const struct cgperf_reading *reading, const struct cgperf_counter *counters)
{
	uint64_t longest = 0;

	for (size_t i = 0; i < reading->n_events; i++)
		longest = MAX(longest, counters[i].enabled_ns);
	return longest;
}

bool event_is_supported(const struct cgperf_reading *reading, size_t event)
{
	return reading->n_cgroups > 0 &&
	       reading->cgroups[0]->counters[event].state != CGPERF_NOT_SUPPORTED;
}

bool any_event_is_supported(const struct cgperf_reading *reading)
{
	for (size_t i = 0; i < reading->n_events; i++)
		if (event_is_supported(reading, i))
			return true;
	return false;
}

bool any_cgroup_is_incomplete(const struct cgperf_reading *reading)
{
	for (size_t i = 0; i < reading->n_cgroups; i++)
		if (reading->cgroups[i]->losses > 0)
			return true;
	return false;
}

double counted_percent(const struct cgperf_counter *counter)
{
	double percent;

	if (counter->running_ns >= counter->enabled_ns)
		return counter->state == CGPERF_NOT_COUNTED ? 0 : 100;
	if (counter->running_ns == 0)
		return 0;

	percent = 100 * (double)counter->running_ns / (double)counter->enabled_ns;
	return MIN(MAX(percent, 0.01), 99.99);
}

double least_counted_percent(const struct cgperf_reading *reading,
			     const struct cgperf_counter *counters)
{
	double least = 100;

	for (size_t i = 0; i < reading->n_events; i++)
		if (counters[i].state != CGPERF_NOT_SUPPORTED)
			least = MIN(least, counted_percent(&counters[i]));
	return least;
}

double least_counted_percent_of_any_cgroup(const struct cgperf_reading *reading)
{
	double least = 100;

	for (size_t i = 0; i < reading->n_cgroups; i++)
		least = MIN(least, least_counted_percent(reading, reading->cgroups[i]->counters));
	return least;
}
