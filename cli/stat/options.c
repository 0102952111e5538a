/* SPDX-License-Identifier: MIT */

/* stat's command line: the options of perf stat that apply, and advice for those that do not. */

#include "cli/stat/options.h"
#include "cli/cli.h"

enum {
	OPTION_APPEND = OPTION_FIRST_FREE,
	OPTION_INTERVAL_COUNT,
	OPTION_RECURSIVE,
	OPTION_TIMEOUT,
	OPTION_ALWAYS_SO,
};

static const char help[] =
	"Usage: cgperf stat [OPTIONS] [--] [COMMAND [ARGUMENT...]]\n\n"
	"Count events, like perf stat. COMMAND is counted in a cgroup of its own. With -G\n"
	"or -a it only bounds the time, and with no COMMAND counting ends at Ctrl-C.\n\n"
	"  -e, --event EVENTS       Events in perf's syntax (default: the daemon's)\n"
	"  -G, --cgroup TARGETS     Cgroup paths, containers, pods, units or regular\n"
	"      --for-each-cgroup    expressions for paths, with commas between them\n"
	"      --recursive          Add their descendants\n"
	"  -a, --all-cpus           Count the whole machine, which is the cgroup /\n"
	"  -A, --per-cpu, --no-aggr Show each CPU's part\n"
	"  -I, --interval-print MS  Print the counts of every MS milliseconds\n"
	"      --interval-count N   Stop after N intervals\n"
	"      --timeout MS         Stop after MS milliseconds\n"
	"  -x, --field-separator S  Print perf's CSV columns, with S between them\n"
	"  -o, --output FILE        Print to FILE rather than to standard error\n"
	"      --append             Keep what FILE holds\n" COMMON_HELP;

static const struct option supported[] = {
	{ "event", required_argument, NULL, 'e' },
	{ "cgroup", required_argument, NULL, 'G' },
	{ "for-each-cgroup", required_argument, NULL, 'G' },
	{ "recursive", no_argument, NULL, OPTION_RECURSIVE },
	{ "all-cpus", no_argument, NULL, 'a' },
	{ "per-cpu", no_argument, NULL, 'A' },
	{ "no-aggr", no_argument, NULL, 'A' },
	{ "interval-print", required_argument, NULL, 'I' },
	{ "interval-count", required_argument, NULL, OPTION_INTERVAL_COUNT },
	{ "timeout", required_argument, NULL, OPTION_TIMEOUT },
	{ "field-separator", required_argument, NULL, 'x' },
	{ "output", required_argument, NULL, 'o' },
	{ "append", no_argument, NULL, OPTION_APPEND },
	{ "json-output", no_argument, NULL, 'j' },
	{ "big-num", no_argument, NULL, 'B' },
	{ "bpf-counters", no_argument, NULL, OPTION_ALWAYS_SO },
	{ "scale", no_argument, NULL, OPTION_ALWAYS_SO },
	COMMON_OPTIONS,
};

#define BY_CGROUP "counts are per cgroup, so name one with -G"
#define BY_CPU "use --per-cpu"
#define BY_EVENT "name the events with -e"
#define BY_SHELL "do that in a shell script"

/* The rest of perf stat's options, so that each can be refused with advice. */
static const struct refusal {
	const char *name;
	char letter;
	const char *advice;
} refusals[] = {
	{ "pid", 'p', BY_CGROUP },
	{ "tid", 't', BY_CGROUP },
	{ "bpf-prog", 'b', BY_CGROUP },
	{ "no-inherit", 'i', BY_CGROUP },
	{ "per-thread", 0, BY_CGROUP },
	{ "cpu", 'C', BY_CPU },
	{ "per-socket", 0, BY_CPU },
	{ "per-die", 0, BY_CPU },
	{ "per-cluster", 0, BY_CPU },
	{ "per-cache", 0, BY_CPU },
	{ "per-core", 0, BY_CPU },
	{ "per-node", 0, BY_CPU },
	{ "detailed", 'd', BY_EVENT },
	{ "metrics", 'M', BY_EVENT },
	{ "transaction", 'T', BY_EVENT },
	{ "topdown", 0, BY_EVENT },
	{ "smi-cost", 0, BY_EVENT },
	{ "pfm-events", 0, BY_EVENT },
	{ "null", 'n', BY_EVENT },
	{ "all-user", 0, "add :u to the events" },
	{ "all-kernel", 0, "add :k to the events" },
	{ "group", 'g', "put the events in braces" },
	{ "repeat", 'r', BY_SHELL },
	{ "delay", 'D', BY_SHELL },
	{ "sync", 'S', BY_SHELL },
	{ "pre", 0, BY_SHELL },
	{ "post", 0, BY_SHELL },
	{ "control", 0, BY_SHELL },
	{ "log-fd", 0, "use -o /dev/fd/N --append" },
	{ "no-scale", 0, "--json has the raw counts" },
	{ "no-big-num", 0, "-x prints plain numbers" },
	{ "metric-only", 0, "use -x and take the last two columns" },
	{ "interval-clear", 0, "use cgperf top" },
	{ "summary", 0, "add up the intervals" },
	{ "verbose", 'v', "cgperf status describes the events" },
};

#define FIRST_REFUSAL 0x200

static int refusal_value(size_t i)
{
	return refusals[i].letter ?: FIRST_REFUSAL + (int)i;
}

static _Noreturn void refuse(int option)
{
	size_t i = 0;

	while (refusal_value(i) != option)
		i++;
	if (refusals[i].letter)
		usage_error("perf stat's -%c (--%s) is not supported: %s", refusals[i].letter,
			    refusals[i].name, refusals[i].advice);
	usage_error("perf stat's --%s is not supported: %s", refusals[i].name, refusals[i].advice);
}

static void take_option(struct stat_options *o, int option)
{
	switch (option) {
	case 'e':
		option_append_events(&o->events);
		break;
	case 'G':
		if (optarg[strspn(optarg, ",")] == '\0')
			usage_error("-G needs a TARGET; the root cgroup is /");
		option_append(&o->cgroups);
		break;
	case OPTION_RECURSIVE:
		o->recursive = true;
		break;
	case 'a':
		o->all = true;
		break;
	case 'A':
		o->per_cpu = true;
		break;
	case 'I':
		o->interval_ns = option_number("-I", 1, UINT32_MAX) * NSEC_PER_MSEC;
		break;
	case OPTION_INTERVAL_COUNT:
		o->interval_count = option_number("--interval-count", 1, UINT32_MAX);
		break;
	case OPTION_TIMEOUT:
		o->timeout_ns = option_number("--timeout", 1, UINT32_MAX) * NSEC_PER_MSEC;
		break;
	case 'x':
		if (!*optarg || strpbrk(optarg, "\"\r\n"))
			usage_error("-x needs a separator that has no quote or line break");
		o->separator = streq(optarg, "\\t") ? "\t" : optarg;
		break;
	case 'o':
		o->output = optarg;
		break;
	case OPTION_APPEND:
		o->append = true;
		break;
	case 'B':
	case OPTION_ALWAYS_SO:
		break;
	default:
		refuse(option);
	}
}

int stat_options_parse(struct stat_options *o, int argc, char **argv)
{
	struct option options[ARRAY_SIZE(refusals) + ARRAY_SIZE(supported)];
	const struct syntax syntax = { help, options, .stop_at_operand = true };
	int option;

	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
		options[i] = (struct option){ refusals[i].name, optional_argument, NULL,
					      refusal_value(i) };
	memcpy(options + ARRAY_SIZE(refusals), supported, sizeof(supported));

	while ((option = next_option(argc, argv, &syntax)) >= 0)
		take_option(o, option);
	if (optind < argc)
		o->command = argv + optind;

	if (o->separator && arg_json)
		usage_error("-x and --json cannot be used together");
	if (o->interval_count > 0 && o->interval_ns == 0)
		usage_error("--interval-count needs -I");
	if (o->append && !o->output)
		usage_error("--append needs -o");
	return o->events.failed || o->cgroups.failed ? log_oom() : 0;
}

void stat_options_clear(struct stat_options *o)
{
	buffer_clear(&o->events);
	buffer_clear(&o->cgroups);
}
