/* SPDX-License-Identifier: GPL-2.0-only OR MIT */

/* cgperf-fuzz: a seeded random test of the kernel's time accounting for perf events. */

#include <getopt.h>
#include <inttypes.h>

#include "common/log.h"
#include "kernel/fuzz/actions.h"

#define EXIT_SKIPPED 77

static uint64_t seed = 1, steps, seconds;
static bool verbose;

static void fuzz(void)
{
	const struct model *model = actions_model();
	uint64_t start = wall_ns(), step;

	actions_start(seed, verbose);
	for (step = 0; !steps || step < steps; step++) {
		if (seconds && wall_ns() - start >= seconds * NSEC_PER_SEC)
			break;
		if (!actions_step()) {
			actions_print_recent();
			observe("seed %" PRIu64 ", step %" PRIu64, seed, step + 1);
			conclude(true);
		}
	}

	observe("seed %" PRIu64 ": %" PRIu64 " steps, %" PRIu64 " reads, %" PRIu64
		" of them multiplexed, %" PRIu64 " through BPF",
		seed, step, model->seen.reads, model->seen.multiplexed, model->seen.compared);
	conclude(false);
}

static void help(void)
{
	printf("Usage: %s [OPTIONS]\n\n"
	       "Opens, enables, disables and closes perf events at random, while tasks start, "
	       "move\n"
	       "between nested cgroups and exit, and checks the times that the kernel reports.\n"
	       "For test guests only: on a faulty kernel it can stop the PMU until the next "
	       "boot.\n\n"
	       "  --seed N     selects the actions (default: 1)\n"
	       "  --steps N    stops after N actions (default: 5000, unless --seconds is given)\n"
	       "  --seconds N  stops after N seconds\n"
	       "  --verbose    prints every action, not just the last ones before a fault\n\n"
	       "The exit status is 1 for a fault, and %d if the test could not run.\n",
	       program_invocation_short_name, EXIT_SKIPPED);
}

static bool parse_number(const char *text, uint64_t *ret)
{
	char *end;

	*ret = strtoull(text, &end, 10);
	if (*end == '\0' && *ret >= 1 && *ret <= UINT32_MAX)
		return true;
	log_error("'%s' is not a number from 1 to %" PRIu32, text, UINT32_MAX);
	return false;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "seed", required_argument, NULL, 's' },
		{ "steps", required_argument, NULL, 'n' },
		{ "seconds", required_argument, NULL, 't' },
		{ "verbose", no_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	struct finding finding;

	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) >= 0;) {
		switch (option) {
		case 's':
		case 'n':
		case 't':
			if (!parse_number(optarg, option == 's'   ? &seed
						  : option == 'n' ? &steps
								  : &seconds))
				return EXIT_USAGE;
			break;
		case 'v':
			verbose = true;
			break;
		case 'h':
			help();
			return EXIT_SUCCESS;
		default:
			return EXIT_USAGE;
		}
	}
	if (optind < argc) {
		log_error("unexpected argument '%s': see --help", argv[optind]);
		return EXIT_USAGE;
	}
	if (!steps && !seconds)
		steps = 5000;

	lab_run(fuzz, (seconds ? seconds + 300 : UINT32_MAX) * NSEC_PER_SEC, &finding);
	printf("%s: %s\n", verdict_name(finding.verdict), finding.observed);
	if (finding.verdict == VERDICT_SKIPPED)
		return EXIT_SKIPPED;
	return finding.verdict == VERDICT_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
