#include "cli/query.h"
#include "perfdata/attr.h"
#include "views/export/folded.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Unasked, CPU time is folded as numbers of samples, which is what flame graph tools expect. */
static bool print_folded(const Analysis *analysis, const QuerySettings *query, Output *output,
                         GError **error)
{
    const Metric *metric = analysis_metric(analysis, "a folded stack", error);
    if (!metric)
        return analysis->measures.count == 0;
    const ProfileEvent *event = metric_first_event(metric, analysis->profile);
    if (!query->metrics && metric->terms->len == 1 && !metric->is_synthetic &&
        event->samples < analysis->health.samples)
        diagnostics_add(
            analysis->diagnostics,
            "folded stacks hold one event, so only %s was exported; choose another with --metric",
            event->name);
    folded_print(analysis->catalog, metric, &query->lens,
                 !query->metrics && attr_measures_cpu_time(event->attr), output);
    return true;
}

typedef struct {
    const char *name;
    bool (*print)(const Analysis *analysis, const QuerySettings *query, Output *output,
                  GError **error);
} Format;

static const Format formats[] = {
    {"folded", print_folded},
};

typedef struct {
    InputSettings input;
    QuerySettings query;
    const Format *format;
    const char *output_path;
} Settings;

static bool parse_format(void *field, const char *value, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        *(const Format **)field = &formats[i];
        if (g_str_equal(value, formats[i].name))
            return true;
    }
    return error_set(error, "there is no format '%s'; use folded", value);
}

static const Option options[] = {
    {0, "format", "FORMAT", "folded: one root;...;leaf VALUE line a stack (default)", parse_format,
     offsetof(Settings, format)},
    {'o', "output", "FILE", "Write to this file (default: standard output)", option_string,
     offsetof(Settings, output_path)},
    {0},
};

static bool is_same_file(const char *first, const char *second)
{
    struct stat a;
    struct stat b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool write_export(const Settings *settings, const Analysis *analysis, GError **error)
{
    const char *path = settings->output_path;
    bool to_stdout = g_str_equal(path, "-");
    for (uint32_t i = 0; !to_stdout && i < input_count(&settings->input); i++) {
        if (is_same_file(path, input_path(&settings->input, i)))
            return error_set(error, "%s is the recording itself; name another file with -o", path);
    }
    int fd = to_stdout ? STDOUT_FILENO : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0)
        return error_set(error, "cannot create %s: %s; name another file with -o", path,
                         g_strerror(errno));
    g_auto(Output) output = {0};
    output_init(&output, fd, to_stdout ? "standard output" : path);
    bool written = settings->format->print(analysis, &settings->query, &output, error) &&
                   output_flush(&output, error);
    if (!to_stdout)
        close(fd);
    return written;
}

static int run(void *data, const Invocation *invocation, GError **error)
{
    Settings *settings = data;
    g_autoptr(Analysis) analysis =
        analysis_new(&settings->input, &settings->query, (Naming){.inlines = true}, NULL, error);
    if (!analysis || !write_export(settings, analysis, error))
        return EXIT_FAILURE;
    terminal_warn(analysis->diagnostics);
    return EXIT_SUCCESS;
}

const Command export_command = {
    .name = "export",
    .summary = "Write a recording in another tool's format",
    .examples = "sonde export --format folded | flamegraph.pl > flame.svg\n"
                "sonde export --format folded --no-inline -o stacks.folded\n",
    .groups = {{input_options, offsetof(Settings, input)},
               {vmlinux_options, offsetof(Settings, input)},
               {options},
               {metric_options, offsetof(Settings, query)},
               {lens_options, offsetof(Settings, query)},
               {sample_options, offsetof(Settings, query)}},
    .defaults = &(const Settings){.input = INPUT_DEFAULTS, .format = formats, .output_path = "-"},
    .settings_size = sizeof(Settings),
    .run = run,
};
