#include "record/checkup.h"

#include "base/descriptor.h"
#include "events/cgroup.h"
#include "events/limits.h"
#include "events/open.h"
#include "events/sampling.h"
#include "events/tracefs.h"
#include "stream/rings.h"
#include "unwind/bpf/walker.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>

enum {
    /* The highest kernel.perf_event_paranoid at which an ordinary user may do each thing. */
    PARANOID_FOR_OWN_PROGRAMS = 2,
    PARANOID_FOR_KERNEL = 1,
    PARANOID_FOR_CPUS = 0,
    PARANOID_FOR_PAYLOADS = -1,

    AMPLE_THREADS = 1000,
    DESCRIPTORS_A_THREAD_AND_CPU = 2,
    /* The first symbols are offsets of per-CPU variables, and may be 0 for anyone. */
    SYMBOLS_TO_READ = 64,
};

typedef struct {
    int paranoid;
    int refusal;     /* The errno for the most modest event, or 0. */
    bool blocked;    /* By something that no setting of perf_event_paranoid lifts. */
    bool privileged; /* With CAP_PERFMON or CAP_SYS_ADMIN, and not just in a user namespace. */
    GArray *cpus;
} Machine;

typedef Finding Check(const Machine *machine);

/* The errno, or 0. */
static int try_event(struct perf_event_attr attr)
{
    return event_try(&attr, "", event_site(0, -1), NULL);
}

static Finding yes(char *detail)
{
    return (Finding){.verdict = VERDICT_YES, .detail = detail};
}

static Finding no(const char *detail, const char *cure)
{
    return (Finding){.verdict = VERDICT_NO, .detail = g_strdup(detail), .cure = g_strdup(cure)};
}

static Finding without_events(void)
{
    return no("needs perf events; see the first line", NULL);
}

static Finding too_paranoid(const Machine *machine, int needed)
{
    return (Finding){
        .verdict = VERDICT_NO,
        .detail = g_strdup_printf("kernel.perf_event_paranoid is %d", machine->paranoid),
        .cure = g_strdup_printf("sudo sysctl kernel.perf_event_paranoid=%d", needed),
    };
}

static Finding judge_by_paranoia(const Machine *machine, int needed)
{
    if (machine->blocked)
        return without_events();
    bool allowed = !machine->refusal && (machine->privileged || machine->paranoid <= needed);
    return allowed ? yes(NULL) : too_paranoid(machine, needed);
}

static Finding check_own_events(const Machine *machine)
{
    if (!machine->blocked)
        return machine->refusal ? too_paranoid(machine, PARANOID_FOR_OWN_PROGRAMS) : yes(NULL);
    if (!g_file_test("/proc/sys/kernel/perf_event_paranoid", G_FILE_TEST_EXISTS))
        return no("this kernel has no perf events; boot one with CONFIG_PERF_EVENTS", NULL);
    if (prctl(PR_GET_SECCOMP) > 0)
        return no("a seccomp filter, such as a container's, blocks perf_event_open",
                  "docker run --cap-add PERFMON ...");
    g_autofree char *detail = g_strdup_printf(
        "perf_event_open fails (%s); look for a denial by SELinux or AppArmor in the system's log",
        g_strerror(machine->refusal));
    return no(detail, NULL);
}

static Finding check_own_programs(const Machine *machine)
{
    Finding finding = check_own_events(machine);
    if (finding.verdict == VERDICT_YES)
        return finding;
    g_autofree char *cause = finding.detail;
    finding.detail = g_strconcat("only by CPU timers (-e timer): ", cause, NULL);
    finding.verdict = VERDICT_LIMITED;
    return finding;
}

static Finding check_kernel(const Machine *machine)
{
    Finding finding = judge_by_paranoia(machine, PARANOID_FOR_KERNEL);
    struct perf_event_attr attr = event_modest_attr();
    attr.exclude_kernel = false;
    if (finding.verdict == VERDICT_YES && try_event(attr))
        return no("a security policy forbids it; look for a denial in the system's log", NULL);
    return finding;
}

static bool sees_kernel_addresses(FILE *symbols)
{
    char line[1024];
    for (int i = 0; i < SYMBOLS_TO_READ && fgets(line, sizeof line, symbols); i++) {
        if (g_ascii_strtoull(line, NULL, 16))
            return true;
    }
    return false;
}

static Finding check_kernel_names(const Machine *machine)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return no("there is no /proc/kallsyms; give report a vmlinux with -k", NULL);
    bool visible = sees_kernel_addresses(symbols);
    fclose(symbols);
    if (visible)
        return yes(NULL);
    int restriction = (int)limits_setting("kptr_restrict", 0);
    bool is_root = geteuid() == 0 && machine->privileged;
    if (is_root && restriction > 1)
        return no("kernel.kptr_restrict hides them from everyone",
                  "sudo sysctl kernel.kptr_restrict=1");
    bool paranoid = machine->paranoid > PARANOID_FOR_KERNEL;
    if (!restriction && !paranoid)
        return no("/proc/kallsyms is masked, as in a container; give report --kallsyms", NULL);
    g_autofree char *cure = g_strconcat("sudo sysctl", restriction ? " kernel.kptr_restrict=0" : "",
                                        paranoid ? " kernel.perf_event_paranoid=1" : "", NULL);
    return no("/proc/kallsyms hides its addresses from this user", cure);
}

static Finding check_other_users(const Machine *machine)
{
    if (machine->blocked)
        return without_events();
    return machine->privileged ? yes(NULL)
                               : no("only root may attach to them", "sudo sonde record -p PID");
}

static Finding check_whole_system(const Machine *machine)
{
    return judge_by_paranoia(machine, PARANOID_FOR_CPUS);
}

/* Only the true root of version 2 has the one file and not the other. */
static bool has_no_controllers(int root)
{
    g_auto(Descriptor) enabled = openat(root, "cgroup.subtree_control", O_RDONLY | O_CLOEXEC);
    char first;
    return enabled >= 0 && faccessat(root, "cgroup.type", F_OK, 0) != 0 &&
           (read(enabled, &first, 1) < 1 || first == '\n');
}

static Finding check_cgroups(const Machine *machine)
{
    g_auto(Descriptor) root = cgroup_open("/", NULL);
    if (root < 0)
        return no("no cgroups are mounted", "sudo mount -t cgroup2 none /sys/fs/cgroup");
    Finding finding = check_whole_system(machine);
    if (finding.verdict != VERDICT_YES || !has_no_controllers(root))
        return finding;
    return (Finding){.verdict = VERDICT_LIMITED,
                     .detail = g_strdup("no controller is enabled, so the kernel may refuse them"),
                     .cure = g_strdup(CGROUP_ENABLING_COMMAND)};
}

/* That error ends in the command that cures it. */
static Finding from_tracefs_error(const GError *failure)
{
    const char *cure = g_strrstr(failure->message, "sudo ");
    g_autofree char *cause = g_strndup(failure->message, strcspn(failure->message, ";"));
    return no(cause, cure);
}

static Finding check_tracepoints(const Machine *machine)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(Tracefs) tracefs = tracefs_open(&failure);
    if (!tracefs)
        return from_tracefs_error(failure);
    Finding finding = check_kernel(machine);
    if (finding.cure && !machine->refusal) {
        g_free(finding.detail);
        finding.detail = g_strdup("only system calls and probes in programs");
        finding.verdict = VERDICT_LIMITED;
    }
    return finding;
}

static Finding check_payloads(const Machine *machine)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(Tracefs) tracefs = tracefs_open(&failure);
    return tracefs ? judge_by_paranoia(machine, PARANOID_FOR_PAYLOADS)
                   : from_tracefs_error(failure);
}

/* On a hybrid CPU, the first type of core answers for all. */
static struct perf_event_attr cycles_attr(void)
{
    struct perf_event_attr attr = event_modest_attr();
    attr.type = PERF_TYPE_HARDWARE;
    attr.config = PERF_COUNT_HW_CPU_CYCLES;
    return attr;
}

static Finding check_hardware(const Machine *machine)
{
    if (machine->refusal)
        return without_events();
    if (try_event(cycles_attr()))
        return no("none are offered, as is usual in a virtual machine; a timer takes the samples",
                  NULL);
    if (!limits_setting("nmi_watchdog", 0))
        return yes(NULL);
    return (Finding){.verdict = VERDICT_LIMITED,
                     .detail = g_strdup("the kernel's watchdog takes one of them"),
                     .cure = g_strdup("sudo sysctl kernel.nmi_watchdog=0")};
}

static Finding check_branches(const Machine *machine)
{
    if (machine->refusal)
        return without_events();
    struct perf_event_attr attr = cycles_attr();
    attr.sample_period = 1000000;
    attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
    attr.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER;
    return try_event(attr) ? no("this machine keeps none", NULL) : yes(NULL);
}

static Finding limited_if(bool too_low, Finding finding)
{
    finding.verdict = too_low ? VERDICT_LIMITED : VERDICT_YES;
    if (!too_low)
        g_clear_pointer(&finding.cure, g_free);
    return finding;
}

static Finding check_rate(const Machine *machine)
{
    int rate = (int)limits_setting("perf_event_max_sample_rate", 0);
    if (!rate)
        return without_events();
    return limited_if(rate < SAMPLING_DEFAULT_FREQUENCY,
                      (Finding){
                          .detail = g_strdup_printf("up to %d Hz", rate),
                          .cure = g_strdup("sudo sysctl kernel.perf_event_max_sample_rate=100000"),
                      });
}

static Finding check_depth(const Machine *machine)
{
    int depth = (int)limits_setting("perf_event_max_stack", PERF_MAX_STACK_DEPTH);
    return limited_if(depth < PERF_MAX_STACK_DEPTH,
                      (Finding){
                          .detail = g_strdup_printf("up to %d frames", depth),
                          .cure = g_strdup_printf("sudo sysctl kernel.perf_event_max_stack=%d",
                                                  PERF_MAX_STACK_DEPTH),
                      });
}

static Finding check_kernel_unwinder(const Machine *machine)
{
    if (machine->refusal)
        return without_events();
    g_autoptr(GError) failure = NULL;
    g_autoptr(Walker) walker = walker_new(&(WalkerOptions){0}, &failure);
    if (walker && walker_wait(walker, &failure))
        return yes(NULL);
    g_autofree char *cause = g_strndup(failure->message, strcspn(failure->message, ";\n"));
    g_autofree char *detail = g_strconcat("stacks end with their copy, at 64 KB: ", cause, NULL);
    return no(detail, geteuid() == 0 ? NULL : "sudo sonde record ...");
}

static size_t usual_ring_size(const Machine *machine)
{
    SamplingRequest request = {
        .fastest = UINT32_MAX, .call_graph = CALL_GRAPH_DWARF, .registers = UINT64_MAX};
    g_autoptr(GPtrArray) specs = event_specs_new();
    event_specs_parse(specs, "cpu-clock", NULL);
    return sampling_ring_size(&request, specs, machine->cpus->len);
}

static Finding check_rings(const Machine *machine)
{
    if (machine->refusal)
        return without_events();
    size_t wanted = usual_ring_size(machine);
    /* Each CPU has a second, smaller ring. */
    g_autofree char *cure = g_strdup_printf(
        "sudo sysctl kernel.perf_event_mlock_kb=%" G_GINT64_FORMAT,
        limits_setting("perf_event_mlock_kb", 0) + (int64_t)(wanted * 5 / 4 / 1024));
    Rings *rings = rings_new(machine->cpus, wanted, CLOCK_MONOTONIC, NULL);
    if (!rings)
        return no("this user may lock no more memory", cure);
    size_t size = rings_sample_size(rings);
    rings_free(rings);
    char *detail = size < wanted ? g_strdup_printf("%zu of the %zu KiB wanted for each CPU, so "
                                                   "samples are more easily lost",
                                                   size / 1024, wanted / 1024)
                                 : g_strdup_printf("%zu KiB for each CPU", size / 1024);
    return limited_if(size < wanted, (Finding){.detail = detail, .cure = g_steal_pointer(&cure)});
}

static Finding check_descriptors(const Machine *machine)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    uintmax_t each = (uintmax_t)DESCRIPTORS_A_THREAD_AND_CPU * machine->cpus->len;
    uintmax_t threads = limit.rlim_max / each;
    return limited_if(
        threads < AMPLE_THREADS,
        (Finding){
            .detail = g_strdup_printf("%ju, enough to attach to about %ju threads",
                                      (uintmax_t)limit.rlim_max, threads),
            .cure = g_strdup_printf("sudo prlimit --pid $$ --nofile=:%ju", each * AMPLE_THREADS),
        });
}

static const struct {
    const char *subject;
    Check *check;
} checks[] = {
    {"Your own programs", check_own_programs},
    {"Time in the kernel", check_kernel},
    {"Kernel function names", check_kernel_names},
    {"Other users' processes", check_other_users},
    {"The whole system", check_whole_system},
    {"Cgroups", check_cgroups},
    {"Counting tracepoints", check_tracepoints},
    {"Recording tracepoints", check_payloads},
    {"Hardware counters", check_hardware},
    {"Branch records", check_branches},
    {"Sampling rate", check_rate},
    {"Stacks of any depth", check_kernel_unwinder},
    {"Frame-pointer stacks", check_depth},
    {"Sample buffers", check_rings},
    {"Open files", check_descriptors},
};

static void examine(Machine *machine)
{
    machine->paranoid = (int)limits_setting("perf_event_paranoid", PARANOID_FOR_OWN_PROGRAMS);
    machine->refusal = try_event(event_modest_attr());
    /* Docker's filter gives EPERM, and does so before the kernel looks at its setting. */
    bool by_setting =
        machine->paranoid > PARANOID_FOR_OWN_PROGRAMS &&
        (machine->refusal == EACCES || (machine->refusal == EPERM && prctl(PR_GET_SECCOMP) <= 0));
    machine->blocked = machine->refusal && !by_setting;
    /* Only the privileged may ask for these records, whatever the setting. */
    struct perf_event_attr attr = event_modest_attr();
    attr.namespaces = true;
    machine->privileged = try_event(attr) == 0;
}

bool checkup_run(Checkup *checkup, GError **error)
{
    g_autoptr(GArray) cpus = limits_online_cpus(error);
    if (!cpus)
        return false;
    Machine machine = {.cpus = cpus};
    limits_raise_descriptors();
    examine(&machine);
    struct utsname system;
    uname(&system);
    const char *user = geteuid() == 0 ? "a restricted root" : "an ordinary user";
    *checkup = (Checkup){
        .setting = g_strdup_printf(
            "Linux %s on %s, as %s, with kernel.perf_event_paranoid=%d", system.release,
            system.machine, machine.privileged ? "a privileged user" : user, machine.paranoid),
        .findings = g_array_new(FALSE, FALSE, sizeof(Finding)),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        Finding finding = checks[i].check(&machine);
        finding.subject = checks[i].subject;
        g_array_append_val(checkup->findings, finding);
    }
    return true;
}

void checkup_clear(Checkup *checkup)
{
    for (guint i = 0; checkup->findings && i < checkup->findings->len; i++) {
        g_free(g_array_index(checkup->findings, Finding, i).detail);
        g_free(g_array_index(checkup->findings, Finding, i).cure);
    }
    g_clear_pointer(&checkup->findings, g_array_unref);
    g_clear_pointer(&checkup->setting, g_free);
}
