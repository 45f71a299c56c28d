#include "cli/record.h"
#include "cli/values.h"
#include "events/tracefs.h"

#include <stdlib.h>

typedef struct {
    RecordSettings record; /* First, for `record_clear`. */
    bool command_only;
    bool power_only;
    bool tasks_only;
} Settings;

#define FIELD(name) offsetof(Settings, name)

static const Option options[] = {
    {0, "command-only", NULL, "Record only the command, without wake-ups; this needs no privilege",
     option_flag, FIELD(command_only)},
    {'P', "power-only", NULL, "Record only the CPUs' idle states and frequencies", option_flag,
     FIELD(power_only)},
    {'T', "tasks-only", NULL, "Record only switches and wake-ups", option_flag, FIELD(tasks_only)},
    {'g', "callchain", NULL, "Record stacks too, for report and script", option_stacks,
     FIELD(record.recorder.sampler.request.call_graph)},
    {'o', "output", "FILE", "Write to this file, or - for standard output (default: perf.data)",
     option_string, FIELD(record.recorder.output)},
    {0, "duration", "TIME", "Stop after this long, as in 10 or 500ms; the program runs on",
     option_duration, FIELD(record.recorder.duration_us)},
    {'m', "mmap-pages", "SIZE", "Give each CPU a ring of this many pages, or of a size such as 8M",
     option_ring_size, FIELD(record.recorder.sampler.ring_size)},
    {'f', "force", NULL, "Trust files that belong to someone else", option_flag,
     FIELD(record.recorder.force)},
    {'q', "quiet", NULL, "Print nothing but errors", option_flag, FIELD(record.quiet)},
    {'I', "io-only", .parse = option_unsupported},
    {0},
};

/* A kernel may lack the tracepoints of power management. */
static bool choose_events(Settings *settings, GError **error)
{
    static const char *const power_events[] = {"power:cpu_idle", "power:cpu_frequency"};
    g_autoptr(Tracefs) tracefs = tracefs_open(error);
    if (!tracefs)
        return false;
    GPtrArray *specs = settings->record.events.specs = event_specs_new();
    if (!settings->power_only &&
        !event_specs_parse(specs, "sched:sched_switch,sched:sched_waking,sched:sched_wakeup_new",
                           error))
        return false;
    for (size_t i = 0; !settings->tasks_only && i < G_N_ELEMENTS(power_events); i++) {
        uint64_t id;
        if (tracefs_id(tracefs->root, power_events[i], &id, NULL) &&
            !event_specs_parse(specs, power_events[i], error))
            return false;
    }
    return specs->len || error_set(error, "there are no events to record; leave out -P");
}

static int run(void *data, const Invocation *invocation, GError **error)
{
    Settings *settings = data;
    SamplingRequest *request = &settings->record.recorder.sampler.request;
    record_configured(&settings->record);
    if (settings->command_only) {
        request->switch_events = request->sample_cpu = true;
        if (invocation->operands[0])
            return record_run(&settings->record, invocation, error);
        error_format(error, 0, "--command-only needs a command, such as ./app");
        return EXIT_USAGE;
    }
    settings->record.recorder.scope.all_cpus = true;
    g_autoptr(GError) failure = NULL;
    if (choose_events(settings, &failure))
        return record_run(&settings->record, invocation, error);
    error_format(error, 0, "%s; --command-only needs no tracepoints", failure->message);
    return EXIT_FAILURE;
}

const Command timechart_record_command = {
    .name = "timechart record",
    .summary = "Record the whole system's switches and wake-ups, for sonde timechart",
    .operands = "[COMMAND [ARGUMENT]...]",
    .examples = "sudo sonde timechart record ./app\n"
                "sudo sonde timechart record --duration 2\n"
                "sonde timechart record --command-only ./app\n",
    .groups = {{options}, {cache_options, FIELD(record.recorder.cache)}},
    .defaults = &(const Settings){.record = {.recorder = RECORDER_DEFAULTS(CALL_GRAPH_NONE),
                                             .next_command = "timechart"}},
    .settings_size = sizeof(Settings),
    .run = run,
    .clear = record_clear,
};
