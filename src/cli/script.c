#include "views/text/script.h"

#include "cli/query.h"
#include "views/text/dump.h"
#include "views/text/header.h"

#include <stdlib.h>
#include <unistd.h>

typedef struct {
    InputSettings input;
    QuerySettings query;
    ScriptOptions script;
    bool header_only;
    bool dump;
} Settings;

static bool parse_fields(void *field, const char *value, GError **error)
{
    return field_choice_parse(field, value, error);
}

static const Option options[] = {
    {'F', "fields", "LIST",
     "Print these fields, or with + and - change the usual ones: comm, pid, "
     "tid, cpu, time, period, event, trace, addr, ip, sym, symoff, dso, dsoff, srcline",
     parse_fields, offsetof(Settings, script.fields)},
    {0, "header", NULL, "Begin with what the recording says of itself", option_flag,
     offsetof(Settings, script.header)},
    {0, "header-only", NULL, "Print only that", option_flag, offsetof(Settings, header_only)},
    {'D', "dump-raw-trace", NULL, "Print every record instead, as bytes and in words", option_flag,
     offsetof(Settings, dump)},
    {0, "no-itrace", .parse = option_ignored},
    {'G', "hide-call-graph", NULL, "Print one line a sample", option_flag,
     offsetof(Settings, script.hide_call_graph)},
    {0, "ns", NULL, "Print times in nanoseconds", option_flag,
     offsetof(Settings, script.nanoseconds)},
    {'s', "script", "FILE", .parse = option_unsupported},
    {'g', "gen-script", "LANGUAGE", .parse = option_unsupported},
    {0, "itrace", "OPTIONS", .parse = option_unsupported, .form = VALUE_ATTACHED},
    {0},
};

static bool print(const Settings *settings, Recording *recording, Output *output, GError **error)
{
    if (settings->dump)
        return dump_print(recording, output, error);
    if (!settings->header_only)
        return script_print(recording, &settings->script, output, error);
    if (!recording_read_header(recording, error))
        return false;
    header_print(output, recording_header(recording));
    return true;
}

static bool print_recording(Settings *settings, uint32_t index, GError **error)
{
    Keys tested = lens_keys(&settings->script.lens);
    Naming naming = {
        .inlines = !settings->script.hide_call_graph || tested.count,
        .lines = field_choice_names(&settings->script.fields, FIELD_SRCLINE) ||
                 (keys_reads(&tested) & READS_LINES),
    };
    if (keys_reads(&tested) & READS_BRANCH)
        return error_set(error, "script prints samples, and not branches; test those in report");
    g_autoptr(Recording) recording = input_open_one(&settings->input, index, naming, error);
    if (!recording)
        return false;

    g_auto(Output) output = {0};
    output_init(&output, STDOUT_FILENO, "standard output");
    if (!print(settings, recording, &output, error) || !output_flush(&output, error))
        return false;
    if (settings->header_only || settings->dump)
        terminal_warn(recording_diagnostics(recording));
    else
        input_print_notices(recording);
    return true;
}

static int run(void *data, const Invocation *invocation, GError **error)
{
    Settings *settings = data;
    settings->script.lens = settings->query.lens;
    /* Text streams out while the file is read, and a progress line would land within it. */
    settings->input.hide_progress = lseek(STDOUT_FILENO, 0, SEEK_CUR) < 0 || isatty(STDOUT_FILENO);
    for (uint32_t i = 0; i < input_count(&settings->input); i++) {
        if (!print_recording(settings, i, error))
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

const Command script_command = {
    .name = "script",
    .summary = "Print every sample, as perf script does",
    .examples = "sonde script\n"
                "sonde script -F +pid,+srcline\n"
                "sonde script --header -F comm,tid,time,ip,sym\n",
    .groups = {{input_options, offsetof(Settings, input)},
               {vmlinux_options, offsetof(Settings, input)},
               {options},
               {lens_options, offsetof(Settings, query)},
               {sample_options, offsetof(Settings, query)}},
    .defaults = &(const Settings){.input = INPUT_DEFAULTS},
    .settings_size = sizeof(Settings),
    .run = run,
};
