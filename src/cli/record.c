#include "cli/record.h"

#include "cli/terminal.h"
#include "cli/values.h"
#include "profile/whereabouts.h"
#include "record/heap.h"
#include "record/io.h"
#include "record/locks.h"
#include "record/marks.h"
#include "record/metering.h"
#include "record/off_cpu.h"
#include "record/probes.h"
#include "record/takeover.h"
#include "record/timer.h"

#include <stdlib.h>

enum {
    HIGHEST_COMPRESSION = 22,
};

#define FIELD(name) offsetof(RecordSettings, name)
#define REQUEST(name) FIELD(recorder.sampler.request.name)

bool option_stacks(void *field, const char *value, GError **error)
{
    CallGraphMode *mode = field;
    if (*mode == CALL_GRAPH_NONE)
        *mode = CALL_GRAPH_DWARF;
    return true;
}

static bool parse_compression(void *field, const char *value, GError **error)
{
    uint64_t level = DEFAULT_COMPRESSION;
    if (value && !option_number(value, 0, HIGHEST_COMPRESSION, &level, error))
        return false;
    *(uint32_t *)field = (uint32_t)level;
    return true;
}

static bool parse_heap(void *field, const char *value, GError **error)
{
    HeapSetting *heap = field;
    *heap = (HeapSetting){true, value ? HEAP_EXACT : HEAP_DEFAULT_INTERVAL};
    if (!value || g_str_equal(value, "exact"))
        return true;
    if (option_size(&heap->interval, value, NULL) && heap->interval >= 1 &&
        heap->interval <= 1 << 30)
        return true;
    return error_set(error, "'%s' is neither exact nor a size from 1 to 1G, such as 16K", value);
}

/* Elsewhere a bare number means seconds, which here would quietly leave out nearly every wait. */
static bool parse_locks(void *field, const char *value, GError **error)
{
    LockSetting *locks = field;
    *locks = (LockSetting){true};
    if (!value || g_str_equal(value, "0") ||
        (g_str_has_suffix(value, "s") && option_duration(&locks->threshold_us, value, NULL)))
        return true;
    return error_set(error, "'%s' is not a time with a unit, such as 50us, 2ms or 1s", value);
}

static void clear_order(void *data)
{
    probe_request_free(((ProbeOrder *)data)->request);
}

static bool parse_probe(void *field, const char *value, GError **error)
{
    ProbeChoices *probes = field;
    g_autoptr(GError) mistake = NULL;
    ProbeOrder order = {probe_request_parse(value, &mistake), probes->object};
    if (!order.request)
        return terminal_point_out(error, mistake, value);
    if (!probes->orders) {
        probes->orders = g_array_new(FALSE, FALSE, sizeof(ProbeOrder));
        g_array_set_clear_func(probes->orders, clear_order);
    }
    g_array_append_val(probes->orders, order);
    probes->object_is_unused = false;
    return true;
}

static bool parse_probe_object(void *field, const char *value, GError **error)
{
    ProbeChoices *probes = field;
    probes->object = value;
    probes->object_is_unused = true;
    return true;
}

static bool parse_follow(void *field, const char *value, GError **error)
{
    GRegex **pattern = field;
    g_clear_pointer(pattern, g_regex_unref);
    *pattern = g_regex_new(value, G_REGEX_RAW, 0, error);
    return *pattern != NULL;
}

static const Option options[] = {
    {'o', "output", "FILE", "Write to this file, or - for standard output (default: perf.data)",
     option_string, FIELD(recorder.output)},
    {'F', "freq", "HZ", "Take this many samples a second, or max (default: 999)", option_frequency,
     REQUEST(frequency)},
    {'c', "count", "N", "Take a sample every N cycles or nanoseconds instead", option_period,
     REQUEST(period)},
    {'g', NULL, NULL, "Record stacks, as is the default", option_stacks, REQUEST(call_graph)},
    {0, "call-graph", "METHOD", "Find stacks by auto (default), bpf, dwarf[,SIZE], fp, lbr or none",
     option_call_graph, FIELD(recorder.sampler.request), .words = CALL_GRAPH_WORDS},
    {0, "stack-dump-size", "SIZE", NULL, option_stack_size, FIELD(default_stack_copy_size)},
    {'D', "delay", "MS", "Start sampling after this many milliseconds; -1 waits to be told",
     option_delay, FIELD(recorder.delay_us)},
    {0, "duration", "TIME", "Stop sampling after this long, as in 10 or 500ms; the program runs on",
     option_duration, FIELD(recorder.duration_us)},
    {0, "off-cpu", NULL, "Record where threads wait too, and for how long", option_flag,
     FIELD(off_cpu)},
    {0, "sample-cpu", NULL, "Record each sample's CPU", option_flag, REQUEST(sample_cpu)},
    {0, "all-cgroups", NULL, "Record each sample's cgroup, as -a does", option_flag,
     REQUEST(cgroup_given)},
    {'d', "data", NULL, "Record each sample's data address", option_flag, REQUEST(sample_address)},
    {'b', "branch-any", NULL, "Record the last branches that were taken", option_branches,
     REQUEST(branches)},
    {'j', "branch-filter", "KIND,...", "The same for some kinds, such as any_call,u",
     option_branches, REQUEST(branches)},
    {0, "switch-events", NULL, "Record when each thread gets and loses a CPU", option_flag,
     REQUEST(switch_events)},
    {0, "locks", "THRESHOLD", "Record waits for locks and threads: all, or from a time such as 1ms",
     parse_locks, FIELD(locks), VALUE_ATTACHED},
    {0, "io", NULL, "Record opens, reads, writes and syncs", option_flag, FIELD(io)},
    {0, "heap", "BYTES|exact",
     "Record allocations: one in so many bytes (default: 64K), or every call", parse_heap,
     FIELD(heap), VALUE_ATTACHED},
    {0, "probe", "PROBE", "Record each hit of a place, with values, as in 'parse.c:120 len'",
     parse_probe, FIELD(probes)},
    {0, "probe-in", "OBJECT", "Put the next probes in this file, in kernel or in kernel:MODULE",
     parse_probe_object, FIELD(probes)},
    {0, "vmlinux", "FILE", "Find the kernel's lines and variables for probes here", option_string,
     FIELD(probes.search.vmlinux)},
    {0, "no-counters", NULL, "Keep no timeline of CPU use, memory, faults and I/O", option_flag,
     FIELD(no_counters)},
    {0, "no-marks", NULL, "Ignore the spans that the program marks with sonde/mark.h", option_flag,
     FIELD(no_marks)},
    {0, "follow", "REGEX", "Of the descendants, keep only those whose program matches",
     parse_follow, FIELD(recorder.follow)},
    {0, "control", "fifo:CTL[,ACK]", "Obey enable, disable and stop from there, or from fd:N[,M]",
     option_string, FIELD(recorder.control)},
    {0, "toggle-signal", "SIGNAL", "Pause or resume whenever sonde is sent this signal",
     option_signal, FIELD(recorder.scope.toggle_signal)},
    {0, "label", "TEXT", "Keep this note in the recording's header", option_strings,
     FIELD(recorder.labels)},
    {'k', "clockid", "CLOCK", "Stamp records with this clock (default: monotonic)", option_clock,
     REQUEST(clock), .words = "monotonic monotonic_raw realtime boottime tai"},
    {'m', "mmap-pages", "SIZE", "Give each CPU a ring of this many pages, or of a size such as 8M",
     option_ring_size, FIELD(recorder.sampler.ring_size)},
    {'z', "compression-level", "N",
     "Compress at this zstd level, or with 0 not at all (default: 3)", parse_compression,
     FIELD(recorder.compression_level), VALUE_ATTACHED},
    {'f', "force", NULL, "Trust files that belong to someone else", option_flag,
     FIELD(recorder.force)},
    {0, "jit", NULL, "Have Node, Java, .NET and Python name the code that they generate",
     option_flag, FIELD(recorder.jit)},
    {'N', "no-buildid-cache", NULL, "Keep no copies of the binaries that were hit", option_flag,
     FIELD(recorder.no_cache)},
    {0, "no-command-lines", NULL, "Store no arguments of any process, since they may hold secrets",
     option_flag, FIELD(recorder.no_command_lines)},
    {'q', "quiet", NULL, "Print nothing but errors", option_flag, FIELD(quiet)},
    {0},
};

static const Option perf_options[] = {
    {0, "aio", "N", .parse = option_ignored, .form = VALUE_ATTACHED},
    {0, "affinity", "MODE", .parse = option_ignored},
    {0, "mmap-flush", "N", .parse = option_ignored},
    {0, "num-thread-synthesize", "N", .parse = option_ignored},
    {0, "proc-map-timeout", "MS", .parse = option_ignored},
    {0, "threads", "SPEC", .parse = option_ignored, .form = VALUE_ATTACHED},
    {0, "no-bpf-event", .parse = option_ignored},
    {0, "no-buffering", .parse = option_ignored},
    {0, "buildid-all", .parse = option_ignored},
    {0, "buildid-mmap", .parse = option_ignored},
    {'B', "no-buildid", .parse = option_ignored},
    {'P', "period", .parse = option_ignored},
    {'R', "raw-samples", .parse = option_ignored}, /* Tracepoints always have their fields. */
    {'T', "timestamp", .parse = option_ignored},
    {'v', "verbose", .parse = option_ignored},
    {0, "overwrite", .parse = option_unsupported},
    {0, "switch-output", "WHEN", .parse = option_unsupported, .form = VALUE_ATTACHED},
    {0},
};

/* Probes are recorded alone, unless an event or a rate is given. */
static bool settle_probes(RecordSettings *settings, GError **error)
{
    if (settings->probes.object_is_unused)
        return error_set(error, "--probe-in applies to the --probe options after it; put it first");
    if (!settings->probes.orders || settings->events.specs)
        return true;
    SamplerOptions *sampler = &settings->recorder.sampler;
    settings->events.specs = event_specs_new();
    sampler->has_default = sampler->request.frequency || sampler->request.period;
    return !sampler->has_default || event_specs_parse(settings->events.specs, "cycles", error);
}

static bool settle_options(RecordSettings *settings, const Invocation *invocation, GError **error)
{
    RecorderOptions *recorder = &settings->recorder;
    SamplingRequest *request = &recorder->sampler.request;
    recorder->invocation = invocation->argv;
    if (!settle_probes(settings, error))
        return false;
    recorder->sampler.events = settings->events.specs;
    ScopeOptions *scope = &recorder->scope;
    if (!targets_settle(scope, invocation, error))
        return false;
    if (recorder->jit && (!scope->command || scope->pids || scope->tids || scope->user))
        return error_set(error, "--jit works only on a command that sonde starts; leave it out, "
                                "and any map or jitdump that the process writes is still read");
    if (recorder->delay_us < 0 && !recorder->control && !scope->toggle_signal)
        return error_set(error,
                         "-D -1 waits to be told to start; add --control or --toggle-signal");
    if (request->frequency && request->period)
        return error_set(error, "-F and -c both say how often to sample; give only one");
    if (!request->frequency)
        request->frequency = settings->default_frequency;
    if (!request->stack_copy_size && request->call_graph == CALL_GRAPH_DWARF)
        request->stack_copy_size = settings->default_stack_copy_size;
    return true;
}

/* Probes look for debug files where the views do. */
static bool prepare_search(Whereabouts *whereabouts, const RecordSettings *settings,
                           Progress *progress, Diagnostics *diagnostics, GError **error)
{
    WhereaboutsRequest request = {"", .search = &settings->probes.search,
                                  .cache = &settings->recorder.cache, .progress = progress,
                                  .diagnostics = diagnostics};
    whereabouts->census.taken = true; /* Without samples, every file counts as hot. */
    return !settings->probes.orders || whereabouts_init(whereabouts, &request, error);
}

static GPtrArray *choose_instruments(const RecordSettings *settings, const Search *search)
{
    GPtrArray *instruments = instruments_new();
    if (settings->probes.orders)
        g_ptr_array_add(instruments, probes_new(settings->probes.orders, search));
    if (settings->off_cpu)
        g_ptr_array_add(instruments, off_cpu_new());
    if (settings->locks.is_wanted)
        collection_add(instruments,
                       locks_listener_new((uint64_t)settings->locks.threshold_us * 1000));
    if (settings->io)
        collection_add(instruments, io_listener_new());
    if (settings->heap.is_wanted)
        collection_add(instruments, heap_listener_new(settings->heap.interval));
    if (!settings->no_counters)
        g_ptr_array_add(instruments, metering_new());
    if (!settings->no_marks)
        g_ptr_array_add(instruments, marks_new());
    return instruments;
}

int record_run(void *data, const Invocation *invocation, GError **error)
{
    RecordSettings *settings = data;
    if (!settle_options(settings, invocation, error))
        return EXIT_USAGE;
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    ProgressLine progress;
    g_auto(Whereabouts) whereabouts = {0};
    if (!prepare_search(&whereabouts, settings, progress_line_init(&progress), diagnostics, error))
        return EXIT_FAILURE;
    g_autoptr(GPtrArray) instruments = choose_instruments(settings, &whereabouts.search);
    takeover_add(instruments, &settings->recorder.sampler);
    settings->recorder.instruments = instruments;
    if (!timer_choose(&settings->recorder, settings->off_cpu, instruments, diagnostics, error))
        return EXIT_FAILURE;
    g_autoptr(Recorder) recorder = recorder_start(&settings->recorder, diagnostics, error);
    if (!recorder)
        return targets_failure_status(*error);
    if (!settings->quiet) {
        terminal_warn(diagnostics);
        if (!settings->recorder.scope.command && !settings->recorder.duration_us)
            terminal_say("recording %s; Ctrl-C ends it", recorder_header(recorder)->run.target);
    }

    g_autoptr(GError) failure = NULL;
    if (!recorder_run(recorder, &failure))
        terminal_say("%s", failure->message);
    else if (!settings->quiet)
        record_sum_up(recorder, settings, diagnostics);
    int32_t running = scope_running_command(recorder_scope(recorder));
    if (running && !settings->quiet)
        terminal_say("the recording has ended; waiting for the program (pid %d), which runs on",
                     running);

    Outcome outcome = scope_await_command(recorder_scope(recorder));
    return failure ? EXIT_FAILURE : targets_conclude(outcome);
}

void record_clear(void *data)
{
    RecordSettings *settings = data;
    targets_clear(&settings->recorder.scope, &settings->events);
    g_clear_pointer(&settings->probes.orders, g_array_unref);
    g_clear_pointer(&settings->recorder.follow, g_regex_unref);
    g_clear_pointer(&settings->recorder.labels, g_ptr_array_unref);
}

/* A configured frequency gives way to -c as well as to -F. */
void record_configured(void *data)
{
    RecordSettings *settings = data;
    uint64_t *frequency = &settings->recorder.sampler.request.frequency;
    settings->default_frequency = *frequency ? *frequency : SAMPLING_DEFAULT_FREQUENCY;
    *frequency = 0;
}

const Command record_command = {
    .name = "record",
    .summary = "Run a command, or attach to a process, and record where it spends its time",
    .operands = "COMMAND [ARGUMENT]...",
    .examples = "sonde record ./app --its-flag\n"
                "sonde record -p 1234 --duration 10\n"
                "sonde record --off-cpu ./server\n"
                "sonde record -F 4999 -o build.data make -j8\n"
                "sonde record -e page-faults -c 100 ./app\n"
                "sudo sonde record --probe 'parser.c:120 len name:string' ./server\n"
                "sudo sonde record -a sleep 10\n",
    .groups = {{options},
               {event_options, FIELD(events)},
               {target_options, FIELD(recorder.scope)},
               {perf_options},
               {cache_options, FIELD(recorder.cache)}},
    .defaults = &(const RecordSettings){.recorder = RECORDER_DEFAULTS(CALL_GRAPH_DWARF),
                                        .next_command = "report"},
    .settings_size = sizeof(RecordSettings),
    .run = record_run,
    .clear = record_clear,
    .configured = record_configured,
};
