/* SPDX-License-Identifier: MIT */

#include <inttypes.h>

#include "common/escape.h"
#include "daemon/event/catalog.h"
#include "daemon/event/parse.h"
#include "tests/unit/machine.h"

#define _list_ _cleanup_(event_list_clear)
#define _buffer_ _cleanup_(buffer_clear)

static struct event_list parse(const struct machine *m, const char *text)
{
	struct event_list list = { 0 };
	struct event_error error = { 0 };

	if (event_list_parse(&list, m->pmus, text, &error) < 0)
		fail_msg("%s: %s", text, error.message);
	return list;
}

/* [PMU@]TYPE:CONFIG[:CONFIG1:CONFIG2], then -X for each mode left out, and D or e. */
static void describe_binding(const struct event_binding *binding, struct buffer *out)
{
	const struct perf_event_attr *a = &binding->attr;

	if (binding->pmu)
		buffer_printf(out, "%s@", pmu_name(binding->pmu));
	buffer_printf(out, "%u:%llx", a->type, a->config);
	if (a->config1 || a->config2)
		buffer_printf(out, ":%llx:%llx", a->config1, a->config2);
	buffer_printf(out, "%s%s%s%s%s%s%s%s", a->exclude_user ? "-u" : "",
		      a->exclude_kernel ? "-k" : "", a->exclude_hv ? "-h" : "",
		      a->exclude_guest ? "-G" : "", a->exclude_host ? "-H" : "",
		      a->exclude_idle ? "-I" : "", a->pinned ? " D" : "", a->exclusive ? " e" : "");
	assert_int_equal(a->precise_ip, 0);
}

/* `expected` has a comma between events, and a plus between the bindings of one. */
static void check(void **state, const char *text, const char *expected)
{
	_list_ struct event_list list = parse(*state, text);
	_buffer_ struct buffer out = { 0 };

	for (size_t i = 0; i < list.n_specs; i++) {
		buffer_puts(&out, i > 0 ? ", " : "");
		for (size_t j = 0; j < list.specs[i].n_bindings; j++) {
			buffer_puts(&out, j > 0 ? " + " : "");
			describe_binding(&list.specs[i].bindings[j], &out);
		}
	}
	assert_string_equal(out.data, expected);
}

static void check_names(void **state, const char *text, const char *expected)
{
	_list_ struct event_list list = parse(*state, text);
	_buffer_ struct buffer out = { 0 };

	for (size_t i = 0; i < list.n_specs; i++)
		buffer_printf(&out, "%s%s|%u", i > 0 ? " " : "", list.specs[i].name,
			      list.specs[i].group);
	assert_string_equal(out.data, expected);
}

static void check_spec(void **state, const char *text, enum event_kind kind, double scale,
		       const char *unit)
{
	_list_ struct event_list list = parse(*state, text);
	struct event_spec copy;

	assert_int_equal(event_spec_copy(&list.specs[0], &copy), 0);
	assert_true(event_spec_same_event(&list.specs[0], &copy));
	assert_int_equal(copy.kind, kind);
	assert_true(copy.scale == scale);
	assert_string_equal(copy.unit ?: "", unit);
	event_spec_clear(&copy);
}

/* A caret in `marked` stands before the place of the fault. */
static void check_error(void **state, const char *marked, const char *part)
{
	const struct machine *m = *state;
	int offset = (int)strcspn(marked, "^");
	_buffer_ struct buffer text = { 0 };
	struct event_error error = { 0 };
	struct event_list list = { 0 };

	buffer_printf(&text, "%.*s%s", offset, marked, marked + offset + 1);
	if (event_list_parse(&list, m->pmus, text.data, &error) != -EINVAL)
		fail_msg("%s was not refused", text.data);
	if (!strstr(error.message, part) || error.offset != (size_t)offset)
		fail_msg("%s: %s", marked, error.message);
	assert_int_equal(list.n_specs, 0);
	free(error.message);
}

static bool same(void **state, const char *a, const char *b)
{
	_list_ struct event_list x = parse(*state, a), y = parse(*state, b);

	return event_spec_same_event(&x.specs[0], &y.specs[0]);
}

static void test_generic_events(void **state)
{
	check(state, "cycles,Instructions , BRANCH-MISSES\tidle-cycles-backend",
	      "0:0, 0:1, 0:5, 0:8");
	check(state, " faults,cs,cgroup-switches ", "1:2, 1:3, 1:b");
	check(state, "L1-dcache-load-misses,llc-stores,dTLB-miss-prefetch",
	      "3:10000, 3:102, 3:10203");
	check(state, "node,branches-loads,l1-i-speculative-read-refs", "3:6, 3:5, 3:201");
	check(state, "r01c2,r0x1A8,RFFFFFFFFFFFFFFFF", "4:1c2, 4:1a8, 4:ffffffffffffffff");
	check(state, "cycles/period=1000,config1=2/u", "0:0:2:0-k-h");
	check(state, "software/config=3/,software/faults/", "software@1:3, software@1:2");
	check_spec(state, "cycles", EVENT_HARDWARE, 1, "");
	check_spec(state, "cpu-wait", EVENT_SOFTWARE, 1, "ns");
	check_spec(state, "task-clock", EVENT_SOFTWARE, 1, "ns");
	check_spec(state, "software/config=0/", EVENT_SOFTWARE, 1, "ns");
}

static void test_modifiers(void **state)
{
	check(state, "cycles:u,cycles:k,cycles:h,cycles:u:k", "0:0-k-h, 0:0-u-h, 0:0-u-k, 0:0-h");
	check(state, "CYCLES:U,R1:UK", "0:0-k-h, 4:1-h");
	check(state, "cycles:G,cycles:H,cycles:GH,cycles:uH", "0:0-H, 0:0-G, 0:0, 0:0-k-h-G");
	check(state, "cycles:I,cycles:ppPSb,cycles:De", "0:0-I, 0:0, 0:0 D e");
	check(state, "{cycles:u,instructions}:k", "0:0-h, 0:1-u-h");
	check(state, "{cs,cycles,instructions:e}:D,faults:D", "1:3, 0:0 D e, 0:1, 1:2");
}

static void test_names_and_groups(void **state)
{
	_list_ struct event_list weak = parse(*state, "{cycles,branches}:W,{cs,faults},dummy:W");

	check_names(state, "Cycles,{ cs , faults } label{r1}", "Cycles|0 cs|1 faults|1 r1|2");
	check_names(state, "{cycles,cs:k,r1/name=x/,cpu/r2/}:uD",
		    "cycles:uD|1 cs:ku|1 x|1 cpu/r2/u|1");
	check_names(state, "{cycles}:u,{cycles}:k", "cycles:u|1 cycles:k|2");
	check_names(state, "r1/name='a,b/{c} é'/,r2/name=\"it's\"/", "a,b/{c} é|0 it's|0");
	check_names(state, "cs,cs,{cs,faults}", "cs|0 cs|1 faults|1");
	for (size_t i = 0; i < weak.n_specs; i++)
		assert_int_equal(weak.specs[i].weak_group, i < 2);
}

static void test_terms(void **state)
{
	check(state, "cpu/event=0x3c,umask=0/", "cpu@4:3c");
	check(state, "CPU/ Event = 010 , UMASK=0X1, edge, inv=0, cmask=255 /:k",
	      "cpu@4:ff04010a-u-h");
	check(state, "cpu/r1a8/,cpu/r0x1a8,cmask=1/,cpu//", "cpu@4:1a8, cpu@4:10001a8, cpu@4:0");
	check(state, "cpu/event=1,config=0x2ff,config2=5/", "cpu@4:201:0:5");
	check(state, "mem-loads,cpu/mem-loads=1/", "cpu@4:1cd:3:0, cpu@4:1cd:3:0");
	check(state, "cpu/ldlat=28,mem-loads/,mem-loads/ldlat=4/u",
	      "cpu@4:1cd:1c:0, cpu@4:1cd:4:0-k-h");
	check(state, "cpu/cycles/,cpu/cycles,cmask=1/,cpu/LLC-loads/",
	      "cpu@0:0, cpu@4:100003c, cpu@3:2");
	check(state, "odd/event=0xabc/,odd/whole/", "odd@43:a000000bc, odd@43:100002");
	check(state, "odd/per_core,core=3/,odd/filter=0/", "odd@43:1000000c2:0:30, odd@43:0");
	check_spec(state, "odd/whole/", EVENT_HARDWARE, 1, "");
#ifndef PERF_ATTR_SIZE_VER8
	check_error(state, "odd/^filter=1/", "this build of cgperf cannot set");
#endif
}

static void test_uncore(void **state)
{
	static const char *const spellings[] = {
		"uncore_imc/cas_count_read/",   "imc/cas_count_read/",
		"uncore_imc_*/cas_count_read/", "imc_[0-9]*/event=4,umask=3/",
		"*imc*/cas_count_read/",        "CAS_COUNT_READ",
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		check(state, spellings[i],
		      "uncore_imc_0@20:304 + uncore_imc_1@21:304 + uncore_imc_10@30:304");
	check(state, "uncore_imc_1/clockticks/", "uncore_imc_1@21:0");
	check(state, "read", "uncore_imc_free_running_0@40:20ff");
	check_spec(state, "imc/cas_count_read/", EVENT_UNCORE, 64.0 / (1 << 20), "MiB");
	check_spec(state, "energy-pkg", EVENT_UNCORE, 0x1p-32, "Joules");
	check_error(state, "^clockticks", "fits both uncore_cha_0 and uncore_imc_0");
	check_error(state, "^uncore_imc*/event=1/", "do not add up");
	check_error(state, "^uncore_icm/event=1/", "did you mean \"uncore_imc\"?");
	assert_false(same(state, "uncore_imc_0/event=1/", "uncore_imc_1/event=1/"));
}

static void test_registry_follows_sysfs(void **state)
{
	struct machine *m = *state;
	_list_ struct event_list list = parse(m, "energy-pkg,cpu/r1/");
	const struct pmu *power = list.specs[0].bindings[0].pmu;

	assert_null(pmu_cpus(list.specs[1].bindings[0].pmu));
	assert_int_equal(cpuset_next(pmu_cpus(power), 1), 4);
	assert_int_equal(pmu_registry_socket_of(m->pmus, 4), 1);
	assert_int_equal(pmu_registry_socket_of(m->pmus, 5), 0);
	assert_int_equal(pmu_registry_socket_of(m->pmus, 6), 0);

	machine_write(m, "bus/event_source/devices/power/cpumask", "0,5\n");
	machine_write(m, "bus/event_source/devices/late/type", "50\n");
	machine_write(m, "bus/event_source/devices/bad/type", "many\n");
	assert_int_equal(pmu_registry_refresh(m->pmus), 0);
	assert_int_equal(cpuset_next(pmu_cpus(power), 1), 5);
	check(state, "late/config=1/", "late@50:1");
}

static void test_same_event(void **state)
{
	static const char *const cycles[] = {
		"cpu-cycles",
		"cycles:ukh",
		"cycles:GH",
		"cycles:pp",
		"{cycles}",
		"r3c",
		"cpu/event=0x3c/",
		"cpu/cpu-cycles/",
		"cpu/cycles/",
		"cycles/name=x/",
		"PERF_COUNT_HW_CPU_CYCLES",
	};
	static const char *const others[] = {
		"cycles:u", "cycles:H", "cycles:D", "r0", "cpu-clock", "cpu/event=0x3c,ldlat=1/",
		"l1d",
	};

	for (size_t i = 0; i < ARRAY_SIZE(cycles); i++)
		assert_true(same(state, "cycles", cycles[i]));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_false(same(state, "cycles", others[i]));
	assert_true(same(state, "cache-misses", "r412e"));
	assert_true(same(state, "LLC-loads", "cpu/L2-read-access/"));
	assert_true(same(state, "cs", "software/config=3/"));
	assert_false(same(state, "bus-cycles", "r6"));
}

static void test_hybrid(void **state)
{
	_list_ struct event_list list = parse(*state, "cycles,cpu_atom/cycles/,cs");

	check(state, "instructions:u", "cpu_atom@0:1800000001-k-h + cpu_core@0:400000001-k-h");
	check(state, "LLC-load-misses", "cpu_atom@3:1800010002 + cpu_core@3:400010002");
	check(state, "r1c2", "cpu_atom@24:1c2 + cpu_core@4:1c2");
	check(state, "cpu/event=0xc0/", "cpu_atom@24:c0 + cpu_core@4:c0");
	check(state, "cpu_core/cycles/,slots", "cpu_core@0:400000000, cpu_core@4:400");
	assert_true(same(state, "cycles", "r3c"));
	assert_false(same(state, "cycles", "cpu_core/cycles/"));
	assert_false(same(state, "cpu_atom/branches/", "cpu_core/branches/"));

	assert_string_equal(pmu_name(event_spec_binding_on(&list.specs[0], 3)->pmu), "cpu_core");
	assert_string_equal(pmu_name(event_spec_binding_on(&list.specs[0], 4)->pmu), "cpu_atom");
	assert_null(event_spec_binding_on(&list.specs[1], 3));
	assert_non_null(event_spec_binding_on(&list.specs[2], 100));
}

/* NAME|GROUP for each event, with < after a leader, + if it is implied and ! if not supported. */
static void check_arrangement(const struct event_list *list, const char *expected)
{
	_buffer_ struct buffer out = { 0 };

	for (size_t i = 0; i < list->n_specs; i++) {
		const struct event_spec *spec = &list->specs[i];

		buffer_printf(&out, "%s%s|%u%s%s%s", i > 0 ? " " : "", spec->name, spec->group,
			      spec->is_leader ? "<" : "", spec->implied ? "+" : "",
			      spec->reason ? "!" : "");
	}
	assert_string_equal(out.data, expected);
}

static void test_topdown_gets_its_leader(void **state)
{
	static const char *const cases[][2] = {
		{ "{topdown-retiring,cycles}", "slots|1<+ topdown-retiring|1 cycles|1" },
		{ "{cycles,r8300,slots}", "slots|1< cycles|1 r8300|1" },
		{ "cs,r8000,cycles,r8100", "cs|0 slots|1<+ r8000|1 r8100|1 cycles|0" },
		{ "slots,cs,r8000", "cs|0 slots|1< r8000|1" },
		{ "r8000,cs,r400", "r400|1< r8000|1 cs|0" },
		{ "r8100,{slots,r8000},cs", "slots|1< r8000|1 r8100|1 cs|0" },
		{ "r8000:u,r8000:k,r8100:u",
		  "slots:u|1<+ r8000:u|1 r8100:u|1 slots:k|2<+ r8000:k|2" },
		{ "{r8000,r8100}:u", "slots:u|1<+ r8000:u|1 r8100:u|1" },
		{ "{r8000,r8100:u}", "slots|1<+ r8000|1 r8100:u|1!" },
		{ "slots,r8001,r8800", "slots|0 r8001|0 r8800|0" },
	};
	const struct machine *m = *state;
	_list_ struct event_list lines = parse(m, "r8000,cs");

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_list_ struct event_list list = parse(m, cases[i][0]);

		check_arrangement(&list, cases[i][1]);
	}
	check_error(state, "r1/name=slots/,^r8000", "stands for another event");

	/* The lines of a configuration make one list. */
	assert_int_equal(event_list_parse(&lines, m->pmus, "r8100,slots", NULL), 0);
	check_arrangement(&lines, "slots|1< r8000|1 r8100|1 cs|0");
}

static void test_three_core_types(void **state)
{
	const struct machine *m = *state;
	_list_ struct event_list list =
		parse(m, "cycles,cpu_core/cycles/,cs,r8000,cpu_atom/r8100/");

	check(state, "r1c2", "cpu_atom@24:1c2 + cpu_core@4:1c2 + cpu_lowpower@25:1c2");
	check(state, "cpu_lowpower/cycles/", "cpu_lowpower@0:1900000000");
	check_arrangement(&list,
			  "cycles|0 cpu_core/cycles/|0 cs|0 slots|1<+ r8000|1 cpu_atom/r8100/|0");
	assert_string_equal(pmu_name(event_spec_binding_on(&list.specs[0], 4)->pmu),
			    "cpu_lowpower");
	for (size_t i = 0; i < 4; i++)
		assert_int_equal(event_spec_is_partial(&list.specs[i], m->pmus), i % 2);

	/* A core type without CPUs takes nothing away from an event. */
	machine_write(m, "bus/event_source/devices/cpu_lowpower/cpus", "\n");
	assert_int_equal(pmu_registry_refresh(m->pmus), 0);
	assert_false(event_spec_is_partial(&list.specs[1], m->pmus));
}

static void test_scale_without_unit(void **state)
{
	check_spec(state, "topdown-total-slots", EVENT_HARDWARE, 4, "");
}

static void test_events_that_would_count_wrongly(void **state)
{
	static const char *const cases[][2] = {
		{ "mem-loads", "PEBS" },
		{ "cpu/event=0xcd,umask=1,ldlat=30/", "PEBS" },
		{ "r1cd", "PEBS" },
		{ "cycles:I", ":I" },
		{ "faults:I", ":I" },
		{ "cpu-clock:u", "clocks ignore" },
		{ "{task-clock}:k", "clocks ignore" },
		{ "faults:G", ":G" },
		{ "cpu-clock:uk" },
		{ "faults:u" },
		{ "r82d0" },
		{ "cpu-wait:u", "no modifiers" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		_list_ struct event_list list = parse(*state, cases[i][0]);
		const char *reason = list.specs[0].reason;

		if (cases[i][1] ? !reason || !strstr(reason, cases[i][1]) : !!reason)
			fail_msg("%s: %s", cases[i][0], reason ?: "supported");
	}
}

static void test_foreign_names_are_told_from_misspellings(void **state)
{
	static const struct {
		const char *text;
		enum event_fault fault;
	} cases[] = {
		{ "stall_slot_backend", FAULT_ABSENT },
		{ "topdown-be-bound:u", FAULT_ABSENT },
		{ "cpu_cycles", FAULT_ABSENT },
		{ "cycles-t", FAULT_ABSENT },
		{ "cpu_atom/cycles/", FAULT_ABSENT },
		{ "uncore_upi/event=1/", FAULT_ABSENT },
		{ "cpu/event=0x1a0/", FAULT_ABSENT },
		{ "cpu/event=1,in_tx=1/", FAULT_ABSENT },
		{ "kvm:kvm_exit", FAULT_ABSENT },
		{ "cache_misses", FAULT_SUSPECT },
		{ "uncore_icm/event=1/", FAULT_SUSPECT },
		{ "cpu/event=1,umaks=1/", FAULT_SUSPECT },
		{ "cylces", FAULT_MISTAKE },
		{ "nonsense", FAULT_MISTAKE },
		{ "cycles:x", FAULT_MISTAKE },
	};
	const struct machine *m = *state;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		for (enum event_fault tolerated = FAULT_NONE; tolerated < FAULT_MISTAKE;
		     tolerated++) {
			_list_ struct event_list list = { 0 };
			int r = event_list_parse_tolerantly(&list, m->pmus, cases[i].text,
							    tolerated, NULL);

			if ((r == 0) != (cases[i].fault <= tolerated))
				fail_msg("%s at level %d", cases[i].text, tolerated);
			assert_true(r < 0 ||
				    (list.specs[0].reason && list.specs[0].n_bindings == 0));
		}
}

static void test_big_little(void **state)
{
	check(state, "cycles", "armv8_cortex_a53@0:0 + armv8_cortex_a72@0:0");
	check(state, "r11", "armv8_cortex_a53@8:11 + armv8_cortex_a72@9:11");
	check(state, "inst_retired", "armv8_cortex_a53@8:8 + armv8_cortex_a72@9:8");
	assert_false(same(state, "armv8_cortex_a53/branches/", "armv8_cortex_a72/branches/"));
}

static void test_arm(void **state)
{
	check(state, "cycles,r11", "0:0, 4:11");
	check(state, "armv8_pmuv3/event=0x11,long/,cpu/r8/",
	      "armv8_pmuv3_0@8:11:1:0, armv8_pmuv3_0@8:8");
	check(state, "flux_rd", "hisi_sccl1_ddrc0@10:1 + hisi_sccl3_ddrc1@11:1");
	assert_true(same(state, "cycles", "r11"));
	assert_true(same(state, "instructions", "armv8_pmuv3_0/inst_retired/"));
}

static void test_no_core_pmu(void **state)
{
	check(state, "cpu/event=0x3c,name=x/u", "");
	check_spec(state, "cpu/event=0x3c/", EVENT_HARDWARE, 1, "");
	check_spec(state, "uncore_imc/cas_count_read/", EVENT_UNCORE, 1, "");
	assert_false(same(state, "cpu/event=1/", "cpu/event=2/"));

	check(state, "msr/smi/,tsc", "msr@9:4, msr@9:0");
	check_spec(state, "msr/tsc/", EVENT_SOFTWARE, 1, "");
	check(state, "sched:sched_switch,sched:sched_switch:k/name=x/", "2:13c, 2:13c-u-h");
	check_spec(state, "sched:sched_switch", EVENT_SOFTWARE, 1, "");
	check_error(state, "^sched:nothing_of_the_kind", "tracepoints are looked up in");
	check_error(state, "^sched:*", "wildcards");
}

static void test_pfm_generic_names(void **state)
{
	check(state, "PERF_COUNT_HW_INSTRUCTIONS,perf::PERF_COUNT_SW_PAGE_FAULTS", "0:1, 1:2");
	check(state, "PERF_COUNT_HW_CACHE_LL:READ:MISS:u", "3:10002-k-h");
	check(state, "PERF_COUNT_HW_CPU_CYCLES:H,perf_count_hw_cpu_cycles:D", "0:0-G, 0:0 D");
	check_error(state, "^PERF_COUNT_HW_INSTRUCTION", "\"PERF_COUNT_HW_INSTRUCTIONS\"?");
	check_error(state, "^PERF_COUNT_HW_CACHE_LL:RAED", "\"PERF_COUNT_HW_CACHE_LL:READ\"?");
}

/* The codes are those of Intel's event list for Skylake servers. */
static void test_pfm_vendor_names(void **state)
{
#ifndef __x86_64__
	print_message("libpfm4 has Intel's tables only on x86\n");
	skip();
#endif
	check(state, "skx::INST_RETIRED:ANY_P,skx::inst_retired.any_p:u", "cpu@4:c0, cpu@4:c0-k-h");
	check(state, "skx::UOPS_ISSUED:ANY:c=1:e", "cpu@4:104010e");
	check(state, "skx::UOPS_ISSUED:ANY:u=0:k=1:c=2", "cpu@4:200010e-u-h");
	check(state, "cpu/skx::UOPS_ISSUED:ANY:c=1,inv,name=x/", "cpu@4:180010e");
	check_error(state, "uncore_imc/^skx::INST_RETIRED:ANY_P/", "has no event");
	check_error(state, "^skx::INST_RETIRED:NOTHING", "invalid event attribute");
	assert_true(same(state, "instructions", "skx::INST_RETIRED:ANY_P"));
}

static void test_errors(void **state)
{
	static const char *const cases[][2] = {
		{ "^", "expected an event" },
		{ "cycles,^", "expected an event" },
		{ "cycles,^,cs", "expected an event before \",\"" },
		{ "cs,^cylces:u", "column 4: unknown event \"cylces\"; did you mean \"cycles\"?" },
		{ "r1/name=é/,^zzzzzz", "column 12: unknown event \"zzzzzz\"; \"cgperf list\"" },
		{ "^ref-cylces", "did you mean \"ref-cycles\"?" },
		{ "^cache_misses", "did you mean \"cache-misses\"?" },
		{ "^r01c2z", "unknown event" },
		{ "^r11111111111111111", "16 hexadecimal digits" },
		{ "^iTLB-stores", "unknown event" },
		{ "^LLC-loads-stores", "unknown event" },
		{ "^LLC-", "unknown event" },
		{ "^duration_time", "no such counter" },
		{ "^mem:0x1000:w", "breakpoints" },
		{ "^kprobe/config1=0x1000/", "only counts" },
		{ "cycles:u^x", "unknown modifier \"x\"" },
		{ "cycles:^UKH", "case matters" },
		{ "cycles:u^=0:k=0", "unknown modifier" },
		{ "mem-loads:^g", "case matters" },
		{ "cycles^:", "expected modifiers" },
		{ "cpu/event=1/^z", "unknown modifier" },
		{ "{cs}:^é", "unknown modifier \"é\"" },
		{ "{cs}^:", "expected modifiers" },
		{ "cs,^{cycles,branches", "never closed" },
		{ "{^}", "expected an event" },
		{ "{cs,^{cycles}}", "cannot hold a group" },
		{ "cs^}", "closes no group" },
		{ "{cs}^cycles", "expected a comma" },
		{ "cpu^/event=1", "closing \"/\"" },
		{ "cpu/event=1 ^umask=2/", "expected \",\" or \"/\"" },
		{ "cpu/event=1,^/", "expected a term" },
		{ "cpu/event=^/", "needs a value" },
		{ "cpu/^name/", "needs a value" },
		{ "cpu/^name=''/", "needs a value" },
		{ "cpu/name=^'x/", "quote is never closed" },
		{ "cpu/event=^3c/", "not a number" },
		{ "cpu/event=^-1/", "not a number" },
		{ "cpu/event=^0x100/", "goes up to 0xff" },
		{ "odd/event=^0x1000/", "goes up to 0xfff" },
		{ "cpu/config=^18446744073709551616/", "too big" },
		{ "cpu/event=1,^umaks=1/", "did you mean \"umask\"?" },
		{ "cpu/^mem-laods/", "did you mean \"mem-loads\"?" },
		{ "cpu/event=1,^Event=2/", "given twice" },
		{ "cpu/cycles,^instructions/", "two events" },
		{ "cpu/branches,^cmask=1/", "generic event" },
		{ "cpu/^cs/", "has no event" },
		{ "cpu/r1,^percore=1/", "does not apply" },
		{ "cycles/^umask=1/", "a PMU's terms go in" },
		{ "cycles/^config=1/", "would replace" },
		{ "^odd/per_core/", "odd/per_core,core=N/" },
		{ "^odd/broken/", "does not fit" },
		{ "^odd/level/", "a level, not a count" },
		{ "power/^energy-pkg.scale/", "has no event" },
		{ "r1/name=x/,^r2/name=x/", "already stands for another event" },
		{ "r1/name=^\xff/", "not UTF-8" },
		{ "r1/name=^\033[2J/", "control character" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		check_error(state, cases[i][0], cases[i][1]);
}

static void test_limits(void **state)
{
	const struct machine *m = *state;
	_buffer_ struct buffer text = { 0 };
	_list_ struct event_list list = { 0 };

	for (unsigned i = 1; i < MAX_EVENTS; i++)
		buffer_printf(&text, "r%x ", i);
	list = parse(m, text.data);
	assert_int_equal(event_list_parse(&list, m->pmus, "cs,faults", NULL), -E2BIG);
	assert_int_equal(list.n_specs, MAX_EVENTS - 1);
	assert_int_equal(event_list_parse(&list, m->pmus, "cs,r1", NULL), 0);
	assert_int_equal(list.n_specs, MAX_EVENTS);

	buffer_clear(&text);
	buffer_printf(&text, "r1/name=%0*d/", (int)(MAX_EVENT_LENGTH - strlen("r1/name=/")), 0);
	check(state, text.data, "4:1");

	for (int n = MAX_EVENT_LENGTH + 1; n < (int)MAX_EVENT_LENGTH + 4; n++) {
		buffer_clear(&text);
		buffer_printf(&text, "^%0*d", n, 0);
		check_error(state, text.data, "at most 512 bytes");
	}

	buffer_printf(&text, "%*s", MAX_EVENT_LIST_LENGTH, "");
	check_error(state, text.data, "at most 32768 bytes");
}

static int collect(const struct catalog_entry *entry, void *userdata)
{
	if (!streq(entry->category, "pfm"))
		buffer_printf(userdata, "%s ", entry->name);
	return 0;
}

static void check_catalog(const struct machine *m, const char *pattern, const char *expected)
{
	_buffer_ struct buffer names = { 0 };

	assert_int_equal(catalog_foreach(m->pmus, pattern, collect, &names), 0);
	assert_string_equal(names.data, expected);
}

static int check_aliases(const struct catalog_entry *entry, void *state)
{
	for (const char *const *alias = entry->aliases; *alias; alias++)
		assert_true(same(state, entry->name, *alias));
	return 0;
}

static int refuse(const struct catalog_entry *entry, void *userdata)
{
	++*(int *)userdata;
	return -EPIPE;
}

static void test_catalog(void **state)
{
	const struct machine *m = *state;
	int n_visits = 0;

	check_catalog(m, "IDLE-cycles-f", "stalled-cycles-frontend ");
	check_catalog(m, "itlb*", "iTLB-loads iTLB-load-misses ");
	check_catalog(m, "cas_count", "uncore_imc/cas_count_read/ ");
	check_catalog(m, "odd/", "odd/whole/ ");
	assert_int_equal(catalog_foreach(m->pmus, NULL, check_aliases, state), 0);
	assert_int_equal(catalog_foreach(m->pmus, NULL, refuse, &n_visits), -EPIPE);
	assert_int_equal(n_visits, 1);
}

/* Any mixture is either refused with a usable error, or gives events whose names parse to them. */
static void test_random_text(void **state)
{
	static const char *const pieces[] = {
		"cycles", "cs",      "r1a8",
		"cpu/",   "cpu/",    "imc/",
		"event=", "umask=1", "0x3c",
		"/",      "/",       ",",
		",",      "{",       "}",
		":",      "u",       ":k",
		"D",      " ",       "'",
		"=",      "é",       "\xc3",
		"*",      "LLC",     "-misses",
		"\n",     "::",      "mem-loads",
		"config", "{cs,r1}", "cpu/event=1/",
	};
	const struct machine *m = *state;
	unsigned n_accepted = 0;
	uint64_t seed = 4;

	for (unsigned round = 0; round < 3000; round++) {
		_list_ struct event_list list = { 0 };
		_buffer_ struct buffer text = { 0 };
		struct event_error error = { 0 };

		for (uint64_t n = 1 + random_below(&seed, 5); n > 0; n--)
			buffer_puts(&text, pieces[random_below(&seed, ARRAY_SIZE(pieces))]);

		if (event_list_parse(&list, m->pmus, text.data, &error) < 0) {
			assert_true(error.offset <= text.size);
			assert_true(utf8_is_valid(error.message) && !strchr(error.message, '\n'));
			assert_int_equal(list.n_specs, 0);
			free(error.message);
			continue;
		}

		n_accepted++;
		for (size_t i = 0; i < list.n_specs; i++) {
			_list_ struct event_list again = parse(m, list.specs[i].name);

			assert_true(event_spec_same_event(&list.specs[i], &again.specs[0]));
		}
	}
	assert_in_range(n_accepted, 100, 2900);
}

static void test_random_fields(void **state)
{
	uint64_t seed = 5;

	for (unsigned round = 0; round < 500; round++) {
		uint64_t event = random_below(&seed, 1 << 12), core = 1 + random_below(&seed, 255);
		char text[64], expected[64];

		snprintf(text, sizeof(text), "odd/core=%" PRIu64 ",event=%#" PRIx64 "/", core,
			 event);
		snprintf(expected, sizeof(expected), "odd@43:%" PRIx64 ":0:%" PRIx64,
			 (event & 0xff) | (event >> 8) << 32, core << 4);
		check(state, text, expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		machine_test(test_generic_events, "vm"),
		machine_test(test_generic_events, "server"),
		machine_test(test_modifiers, "server"),
		machine_test(test_names_and_groups, "server"),
		machine_test(test_terms, "server"),
		machine_test(test_uncore, "server"),
		machine_test(test_registry_follows_sysfs, "server"),
		machine_test(test_same_event, "server"),
		machine_test(test_hybrid, "hybrid"),
		machine_test(test_topdown_gets_its_leader, "arrow-lake"),
		machine_test(test_three_core_types, "arrow-lake"),
		machine_test(test_scale_without_unit, "arrow-lake"),
		machine_test(test_events_that_would_count_wrongly, "server"),
		machine_test(test_foreign_names_are_told_from_misspellings, "server"),
		machine_test(test_big_little, "big-little"),
		machine_test(test_arm, "arm"),
		machine_test(test_no_core_pmu, "vm"),
		machine_test(test_pfm_generic_names, "server"),
		machine_test(test_pfm_vendor_names, "server"),
		machine_test(test_errors, "server"),
		machine_test(test_limits, "server"),
		machine_test(test_catalog, "server"),
		machine_test(test_random_text, "server"),
		machine_test(test_random_fields, "server"),
	};

	/* Lets libpfm4 encode for a CPU other than the one that the test runs on. */
	setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
