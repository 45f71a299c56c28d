/* The encodings of events on machines that are made up: a sysfs tree, and a CPU forced on libpfm4.
 * The right numbers come from the kernel's ABI and from the makers' manuals. */
#include "base/folder.h"
#include "events/spec.h"
#include "unit.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* A path under the folder of PMUs, a space, and the file's text. */
#define FILES(...) ((const char *const[]){__VA_ARGS__, NULL})

#define X86_FORMATS(pmu)                                                                           \
    pmu "/format/umask config:8-15", pmu "/format/edge config:18", pmu "/format/inv config:23",    \
        pmu "/format/cmask config:24-31"

#define INTEL_CORE(pmu)                                                                            \
    X86_FORMATS(pmu), pmu "/format/event config:0-7", pmu "/format/ldlat config1:0-15",            \
        pmu "/events/cpu-cycles event=0x3c"

#define MEMORY_CONTROLLER(pmu, type)                                                               \
    pmu "/type " type, pmu "/cpumask 0,18", pmu "/format/event config:0-7",                        \
        pmu "/format/umask config:8-15", pmu "/events/cas_count_read event=0x04,umask=0x03",       \
        pmu "/events/cas_count_read.scale 6.103515625e-5", pmu "/events/cas_count_read.unit MiB"

#define ARM_CORE(pmu, type, cpus)                                                                  \
    pmu "/type " type, pmu "/cpus " cpus, pmu "/format/event config:0-15",                         \
        pmu "/format/long config1:0", pmu "/events/cpu_cycles event=0x0011",                       \
        pmu "/events/l1d_cache_refill event=0x0003"

typedef struct {
    const char *text;
    const char *expected; /* A glob of what `describe` says. */
} Case;

#define CASES(...) ((const Case[]){__VA_ARGS__, {0}})

static void describe_encoding(GString *text, const EventEncoding *encoding)
{
    g_string_append_printf(text, "%u:%jx", encoding->type, (uintmax_t)encoding->config);
    if (encoding->config1 || encoding->config2)
        g_string_append_printf(text, ":%jx:%jx", (uintmax_t)encoding->config1,
                               (uintmax_t)encoding->config2);
    for (guint i = 0; encoding->cpus && i < encoding->cpus->len; i++)
        g_string_append_printf(text, "%c%d", i ? ',' : '@', g_array_index(encoding->cpus, int, i));
}

static void describe_settings(GString *text, const EventSpec *spec)
{
    const struct {
        const char *name;
        uint64_t value;
    } settings[] = {
        {"no_user", spec->attr.exclude_user},
        {"no_kernel", spec->attr.exclude_kernel},
        {"no_hv", spec->attr.exclude_hv},
        {"no_idle", spec->attr.exclude_idle},
        {"no_host", spec->attr.exclude_host},
        {"no_guest", spec->attr.exclude_guest},
        {"precise", spec->attr.precise_ip},
        {"pinned", spec->attr.pinned},
        {"exclusive", spec->attr.exclusive},
        {"access", spec->attr.bp_type},
        {"most_precise", spec->most_precise},
        {"reads", spec->reads_group},
        {"weak", spec->weak_group},
        {"uncore", spec->per_cpu_only},
        {"leads", spec->group_size > 1 ? spec->group_size : 0},
        {"member", spec->group_size == 0},
        {"period", spec->terms.period},
        {"freq", spec->terms.frequency},
        {"call_graph", spec->terms.has_call_graph},
        {"method", spec->terms.call_graph},
        {"copy", spec->terms.stack_copy_size},
        {"depth", spec->terms.max_stack},
        {"no_inherit", spec->terms.no_inherit},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        if (settings[i].value)
            g_string_append_printf(text, " %s", settings[i].name);
        if (settings[i].value > 1)
            g_string_append_printf(text, "=%ju", (uintmax_t)settings[i].value);
    }
    if (spec->unit)
        g_string_append_printf(text, " %g/%s", 1 / spec->scale, spec->unit);
}

/* TYPE:CONFIG[:CONFIG1:CONFIG2][@CPUS] for each encoding, then what else is set. Or the error. */
static char *describe(const char *events)
{
    g_autoptr(GPtrArray) specs = event_specs_new();
    g_autoptr(GError) error = NULL;
    if (!event_specs_parse(specs, events, &error))
        return g_strdup(specs->len ? "events are left after an error" : error->message);
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < specs->len; i++) {
        const EventSpec *spec = event_spec_at(specs, i);
        for (guint j = 0; j < spec->encodings->len; j++) {
            g_string_append(text, j ? " + " : i ? "; " : "");
            describe_encoding(text, event_spec_encoding(spec, j));
        }
        describe_settings(text, spec);
    }
    return g_string_free(text, FALSE);
}

static int count_failures(const Case *cases)
{
    int failures = 0;
    for (const Case *one = cases; one->text; one++) {
        g_autofree char *found = describe(one->text);
        if (fnmatch(one->expected, found, 0) == 0)
            continue;
        fprintf(stderr, "%s\n  expected: %s\n  found:    %s\n", one->text, one->expected, found);
        failures++;
    }
    return failures;
}

static void make_sysfs(const char *root, const char *const *files)
{
    for (const char *const *file = files; *file; file++) {
        g_auto(GStrv) parts = g_strsplit(*file, " ", 2);
        g_autofree char *path = g_build_filename(root, "bus/event_source/devices", parts[0], NULL);
        g_autofree char *folder = g_path_get_dirname(path);
        g_autofree char *line = g_strconcat(parts[1], "\n", NULL);
        assert_int_equal(g_mkdir_with_parents(folder, 0700), 0);
        assert_true(g_file_set_contents_full(path, line, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    }
}

/* In a child, since libpfm4 settles on its CPU once in a process. */
static void expect_on(const char *model, const char *const *files, const Case *cases)
{
    g_autofree char *root = g_dir_make_tmp(NULL, NULL);
    make_sysfs(root, files);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        g_setenv("SYSFS_PATH", root, TRUE);
        g_setenv("LIBPFM_FORCE_PMU", model, TRUE);
        g_free(root);
        exit(count_failures(cases) > 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    folder_remove(root);
    assert_int_equal(status, 0);
}

static void expect(const Case *cases)
{
    expect_on("unknown_cpu", FILES("software/type 1"), cases);
}

/* libpfm4 is built with the tables of one architecture. */
static void skip_unless_built_for(const char *architecture)
{
#if defined(__x86_64__) || defined(__i386__)
    const char *built = "x86";
#elif defined(__aarch64__)
    const char *built = "arm64";
#else
    const char *built = "another";
#endif
    if (!g_str_equal(built, architecture)) {
        print_message("# this libpfm4 has no tables for %s\n", architecture);
        skip();
    }
}

static void an_unknown_cpu_has_the_generic_events(void **state)
{
    expect(CASES(
        {"cycles,cpu-cycles,instructions,branch-instructions", "0:0; 0:0; 0:1; 0:4"},
        {"branch-misses,idle-cycles-backend,ref-cycles", "0:5; 0:8; 0:9"},
        {"cpu-clock, faults ,cs,migrations,cgroup-switches", "1:0; 1:2; 1:3; 1:4; 1:b"},
        {"L1-dcache-loads,L1-icache-load-misses,LLC-stores", "3:0; 3:10001; 3:102"},
        {"l1d-miss,dTLB-misses-write,iTLB,branch-load-misses", "3:10000; 3:10103; 3:4; 3:10005"},
        {"node-loads,node-store-misses,node-prefetches", "3:6; 3:10106; 3:206"},
        {"node-read,node-write,node-prefetch-miss", "3:6; 3:106; 3:10206"},
        {"iTLB-stores", "unknown event 'iTLB-stores'*"},
        {"r003c,r0x1A8,rffffffffffffffff", "4:3c; 4:1a8; 4:ffffffffffffffff"},
        {"r1ffffffffffffffff", "unknown event*"},
        {"software/config=2/,software/page-faults/", "1:2; 1:2"},
        {"cpu/event=0x0e,umask=0x01,inv/u", "2147483647:0 no_kernel no_hv"}));
}

static void modifiers_set_what_they_name(void **state)
{
    expect(CASES({"cycles:up", "0:0 no_kernel no_hv precise"}, {"cycles:k", "0:0 no_user no_hv"},
                 {"cycles:ukh", "0:0"}, {"r3c:ppp", "4:3c precise=3"},
                 {"cycles:G,cycles:HI,cycles:GH", "0:0 no_host; 0:0 no_idle no_guest; 0:0"},
                 {"cycles:PDe", "0:0 pinned exclusive most_precise"},
                 {"cycles/period=9/k,cycles/period=9/:k", "0:0 no_user*; 0:0 no_user*"},
                 {"cycles:pppp", "bad event 'cycles:pppp': the highest precision is ppp"},
                 {"cs,cycles:uz", "bad event 'cycles:uz': 'uz' is not made of the modifiers*"}));
}

static void a_groups_modifiers_add_to_its_members(void **state)
{
    expect(CASES(
        {"{cycles,instructions},cs", "0:0 leads=2; 0:1 member; 1:3"},
        {"named{cs,faults,r1}:S", "1:3 reads leads=3; 1:2 reads member; 4:1 reads member"},
        {"{cycles:kp,cs}:up", "0:0 no_hv precise=2 leads=2; 1:3 no_kernel no_hv precise member"},
        {"{cs,faults:D}:DW", "1:3 pinned weak leads=2; 1:2 weak member"},
        {"{cs/period=2,max-stack=3/},{faults}", "1:3 period=2 depth=3; 1:2"},
        {"{cs,faults}:z", "bad event '{cs,faults}:z': 'z'*"}));
}

static void terms_belong_to_one_event(void **state)
{
    expect(CASES({"cpu-clock/max-stack=2/,cs", "1:0 depth=2; 1:3"},
                 {"cs/period=0x10,freq=99/,cs//", "1:3 freq=99; 1:3"},
                 {"cs/call-graph=dwarf,stack-size=512/", "1:3 call_graph method=2 copy=512"},
                 {"cs/call-graph=no,no-inherit/,cs/inherit/", "1:3 call_graph no_inherit; 1:3"},
                 {"cs/period=0/", "bad event 'cs/period=0/': period takes a number from 1*"},
                 {"cs/perod=1/", "*no term 'perod'; the nearest is 'period'"},
                 {"cs/overwrite/", "*does not support perf's term 'overwrite'*"}));
}

static void breakpoints_have_an_address_a_length_and_an_access(void **state)
{
    expect(CASES(
        {"mem:0x1000", "5:0:1000:4 access=3"}, {"mem:4096/8:w,cs", "5:0:1000:8 access=2; 1:3"},
        {"mem:0x10:x", "5:0:10:[48] access=4"},
        {"mem:0x10:u,mem:0x10:r:k", "5:0:10:4 no_kernel no_hv access=3; *no_user no_hv access"},
        {"mem:0x10/2:w/period=5/u", "5:0:10:2 no_kernel no_hv access=2 period=5"},
        {"mem:0x10/period=5/", "5:0:10:4 access=3 period=5"},
        {"mem:", "bad event 'mem:': a breakpoint takes an address*"},
        {"mem:main", "*takes an address*"}, {"mem:1:wx", "*access is r, w, rw or x"}));
}

static void a_bad_event_is_named_whole(void **state)
{
    expect(CASES({"cs,retired_foo", "unknown event 'retired_foo'; the nearest is '*"},
                 {"cyclse:u", "unknown event 'cyclse:u'; the nearest is 'cycles'*"},
                 {"page-fault/period=1/", "*the nearest is 'page-faults'*"},
                 {"context-sw", "*the nearest is 'context-switches'*"},
                 {"softwar/event=1/", "*no PMU 'softwar'; the nearest is 'software'"},
                 {"", "*name is missing*"}, {"cs,", "*name is missing*"},
                 {":u", "*name is missing*"}, {"{}", "*name is missing*"},
                 {"{cs", "bad event '{cs': a group has no closing '}'"},
                 {"cs}", "*'}' is out of place*"}, {"{cs,{faults}}", "*cannot hold another group"},
                 {"cs/period=1", "*no closing '/'"}, {"cs/name='a/", "*no closing '/'"},
                 {"cs/period=/", "*incomplete*"}, {"cs/,/", "*incomplete*"}));
}

static void intel_events_come_from_sysfs(void **state)
{
    expect_on(
        "unknown_cpu",
        FILES("cpu/type 4", INTEL_CORE("cpu"), "cpu/events/mem-loads event=0xcd,umask=0x1,ldlat=3",
              "cpu/format/wide config3:0-7", MEMORY_CONTROLLER("uncore_imc_0", "20"),
              MEMORY_CONTROLLER("uncore_imc_1", "21"), "uncore_imc_free_running_0/type 22"),
        CASES(
            {"cpu/event=0x0e,umask=0x01,inv,cmask=0x01/", "4:180010e"},
            {"cpu/r1a8/u,cpu/config=0x3c,config1=7/", "4:1a8 no_kernel no_hv; 4:3c:7:0"},
            {"cycles,cpu/cycles/,r3c/cmask=1/", "0:0; 0:0; 4:100003c"},
            {"mem-loads:P,MEM-LOADS", "4:1cd:3:0 most_precise; 4:1cd:3:0"},
            {"cpu/ldlat=48,mem-loads/,mem-loads/ldlat=48/", "4:1cd:30:0; 4:1cd:30:0"},
            {"cpu/cpu-cycles,cmask=1/,cpu/r3c,cmask=1/", "4:100003c; 4:100003c"},
            {"cas_count_read", "20:304@0,18 + 21:304@0,18 uncore 16384/MiB"},
            {"uncore_imc/cas_count_read/", "20:304@0,18 + 21:304@0,18 uncore 16384/MiB"},
            {"imc/event=1/", "20:1@0,18 + 21:1@0,18 uncore"},
            {"uncore_imc_1/event=1/,uncore_imc_[0]/event=2/", "21:1@0,18 uncore; 20:2@0,18 uncore"},
            {"cas_count_read.scale", "unknown event*"},
            {"cpu/event=0x100/", "*event has 8 bits, so it is at most 0xff"},
            {"cpu/event=ten/", "*event takes a number*"}, {"cpu/wide=1/", "*cannot set wide*"},
            {"cpu/umsak=1/", "*cpu has no term 'umsak'; the nearest is 'umask'"},
            {"cpu/mem-lods/", "*no event or term 'mem-lods'; the nearest is 'mem-loads'"}));
}

static void intel_events_come_from_libpfm4(void **state)
{
    skip_unless_built_for("x86");
    const char *const *files = FILES("cpu/type 4", INTEL_CORE("cpu"));
    expect_on(
        "skl", files,
        CASES({"inst_retired.any_p,INST_RETIRED:ANY_P,skl::INST_RETIRED:ANY_P", "4:c0; 4:c0; 4:c0"},
              {"mem_load_retired.l3_miss:upp", "4:20d1 no_kernel no_hv precise=2"},
              {"uops_issued.stall_cycles", "4:180010e"},
              {"UOPS_ISSUED:ANY:u:c=1:i", "4:180010e no_kernel no_hv"},
              {"UOPS_ISSUED:ANY:k=1", "4:10e no_user no_hv"},
              {"cpu/uops_issued.any,cmask=1,inv/,uops_issued.any/cmask=2/", "4:180010e; 4:200010e"},
              {"mem_trans_retired.load_latency:ldlat=32", "4:1cd:20:0"},
              {"mem_load_retired.l3_mis", "unknown event*nearest is 'mem_load_retired.l3_miss'*"},
              {"mem_load_retired", "bad event*'sonde list mem_load_retired' shows its forms"}));
    expect_on("spr", files, CASES({"uops_issued.any,br_misp_retired.all_branches", "4:1ae; 4:c5"}));
    /* S is a mask of this event, and not the modifier. */
    expect_on("snb", files,
              CASES({"L2_LINES_IN:S,L2_LINES_IN:I:u", "4:2f1; 4:1f1 no_kernel no_hv"},
                    {"INST_RETIRED:ANY_P:S", "4:c0 reads"}));
}

static void zen_3_has_twelve_bits_of_event(void **state)
{
    skip_unless_built_for("x86");
    expect_on("amd64_fam19h_zen3",
              FILES("cpu/type 4", X86_FORMATS("cpu"), "cpu/format/event config:0-7,32-35",
                    "ibs_op/type 11", "ibs_op/format/cnt_ctl config:19"),
              CASES({"cpu/event=0x28f,umask=3/", "4:20000038f"},
                    {"op_cache_hit_miss.oc_hit", "4:20000038f"},
                    {"retired_instructions:u", "4:c0 no_kernel no_hv"},
                    {"retired_branch_instructions_mispredicted", "4:c3"},
                    {"ibs_op//,ibs_op/cnt_ctl=1/p", "11:0; 11:80000 precise"},
                    {"retired_foo", "unknown event 'retired_foo'; the nearest is 'retired_*"}));
}

static void an_event_opens_on_every_type_of_core(void **state)
{
    expect_on("unknown_cpu",
              FILES("cpu_core/type 4", "cpu_core/cpus 0-1", INTEL_CORE("cpu_core"),
                    "cpu_core/events/slots umask=4", "cpu_atom/type 10", "cpu_atom/cpus 2-3",
                    INTEL_CORE("cpu_atom")),
              CASES({"instructions:u", "0:a00000001@2,3 + 0:400000001@0,1 no_kernel no_hv"},
                    {"LLC-load-misses", "3:a00010002@2,3 + 3:400010002@0,1"},
                    {"r3c,cpu/event=0x3c/", "10:3c@2,3 + 4:3c@0,1; 10:3c@2,3 + 4:3c@0,1"},
                    {"cpu_atom/cycles/,cpu_core/r3c/", "0:a00000000@2,3; 4:3c@0,1"},
                    {"{cycles,cs}", "0:a00000000@2,3 + 0:400000000@0,1 leads=2; 1:3 member"},
                    {"slots,cpu/slots/", "4:400@0,1; 4:400@0,1"},
                    {"cpu_atom/slots/", "*cpu_atom has no event or term 'slots'*"}));
    expect_on("unknown_cpu",
              FILES(ARM_CORE("armv8_cortex_a55", "8", "0-1"),
                    ARM_CORE("armv8_cortex_a76", "9", "2"), ARM_CORE("armv8_cortex_x1", "10", "")),
              CASES({"cycles", "0:800000000@0,1 + 0:900000000@2"},
                    {"l1d_cache_refill", "8:3@0,1 + 9:3@2"}));
}

static void an_architectural_event_opens_on_every_type_of_core(void **state)
{
    skip_unless_built_for("x86");
    expect_on("ix86arch",
              FILES("cpu_core/type 4", "cpu_core/cpus 0", "cpu_atom/type 10", "cpu_atom/cpus 1"),
              CASES({"llc_misses", "10:412e@1 + 4:412e@0"}, {"cpu_atom/llc_misses/", "10:412e@1"}));
}

static void neoverse_events_come_from_sysfs(void **state)
{
    expect_on("unknown_cpu",
              FILES(ARM_CORE("armv8_pmuv3_0", "8", "0-63"), "arm_dsu_0/type 12",
                    "arm_dsu_0/cpumask 0", "arm_dsu_0/format/event config:0-31",
                    "arm_dsu_0/events/l1d_cache_refill event=0x2a"),
              CASES({"cycles,r11,cpu_cycles", "0:0; 4:11; 8:11"},
                    {"L1D_CACHE_REFILL:u", "8:3 no_kernel no_hv"},
                    {"armv8_pmuv3/event=0x4004,long/,cpu/event=8/", "8:4004:1:0; 8:8"},
                    {"arm_dsu/l1d_cache_refill/", "12:2a@0 uncore"}));
}

static void amperes_mesh_asks_for_its_open_terms(void **state)
{
    expect_on(
        "unknown_cpu",
        FILES(ARM_CORE("armv8_pmuv3_0", "8", "0-191"), "arm_cmn_0/type 13", "arm_cmn_0/cpumask 0",
              "arm_cmn_0/format/type config:0-15", "arm_cmn_0/format/eventid config:16-26",
              "arm_cmn_0/format/wp_val config1:0-63", "arm_cmn_0/format/wp_mask config2:0-63",
              "arm_cmn_0/events/hnf_cache_miss type=0x5,eventid=0x1",
              "arm_cmn_0/events/watchpoint_up type=0x7770,eventid=0x0,wp_val=?,wp_mask=?",
              "arm_cspmu_1a000/type 14", "arm_cspmu_1a000/cpumask 96",
              "arm_cspmu_1a000/format/event config:0-32"),
        CASES({"l1d_cache_refill,armv8_pmuv3_0/event=0x10a/", "8:3; 8:10a"},
              {"hnf_cache_miss", "13:10005@0 uncore"}, {"arm_cspmu/event=1/", "14:1@96 uncore"},
              {"arm_cmn/watchpoint_up,wp_val=5,wp_mask=0xffffffffffffffff/",
               "13:7770:5:ffffffffffffffff@0 uncore"},
              {"arm_cmn/watchpoint_up,wp_val=5/", "*it needs a value for wp_mask*"}));
}

/* Ampere's Altra is a Neoverse N1, and its eMAG an X-Gene. */
static void arm_events_come_from_libpfm4(void **state)
{
    skip_unless_built_for("arm64");
    const char *const *files = FILES(ARM_CORE("armv8_pmuv3_0", "8", "0-63"));
    const Case *cases = CASES({"br_mis_pred:u,ld_spec/long/", "8:10 no_kernel no_hv; 8:70:1:0"});
    expect_on("arm_n1", files, cases);
    expect_on("arm_n2", files, cases);
    expect_on("arm_v1", files, cases);
    expect_on("arm_xgene", files, CASES({"inst_retired,branch_mispred", "8:8; 8:10"}));
}

static void a_name_gains_the_user_modifier_in_its_own_syntax(void **state)
{
    static const Case names[] = {
        {"cs", "cs:u"},
        {"cs:I", "cs:Iu"},
        {"cs/period=2/", "cs/period=2/u"},
        {"cs/name='a,b'/", "a,b:u"},
        {"mem:0x10/8:w", "mem:0x10/8:w:u"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GPtrArray) specs = event_specs_new();
        assert_true(event_specs_parse(specs, names[i].text, NULL));
        g_autofree char *name = event_name_in_user_mode(event_spec_at(specs, 0));
        assert_string_equal(name, names[i].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unknown_cpu_has_the_generic_events),
        cmocka_unit_test(modifiers_set_what_they_name),
        cmocka_unit_test(a_groups_modifiers_add_to_its_members),
        cmocka_unit_test(terms_belong_to_one_event),
        cmocka_unit_test(breakpoints_have_an_address_a_length_and_an_access),
        cmocka_unit_test(a_bad_event_is_named_whole),
        cmocka_unit_test(intel_events_come_from_sysfs),
        cmocka_unit_test(intel_events_come_from_libpfm4),
        cmocka_unit_test(zen_3_has_twelve_bits_of_event),
        cmocka_unit_test(an_event_opens_on_every_type_of_core),
        cmocka_unit_test(an_architectural_event_opens_on_every_type_of_core),
        cmocka_unit_test(neoverse_events_come_from_sysfs),
        cmocka_unit_test(amperes_mesh_asks_for_its_open_terms),
        cmocka_unit_test(arm_events_come_from_libpfm4),
        cmocka_unit_test(a_name_gains_the_user_modifier_in_its_own_syntax),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
